# Logistic regression on a table with gaps, from the raw file to the standard errors.
#
# The model is spelled as on paper. Tallow sees the logistic function in it, so the loss and its
# gradient stay finite even from a start so poor that the probabilities round to 0 and 1.

names = ["heat", "hours", "moisture"]
table = load("data/kiln.csv", columns=names + ["cracked"], missing=["?"], skipfooter=1)
table = table[~isnan(table[:, -1])]      # a row without an outcome teaches nothing
raw, cracked = table[:, :-1], table[:, -1]
print(f"{len(raw)} firings, with {sum(isnan(raw))} gaps")

filled = where(isnan(raw), nanmedian(raw, axis=0), raw)
features = column_stack([(filled - filled.mean(0)) / filled.std(0), ones(len(raw))])

input x: f64[n, 4]
input y: f64[n]
shared w = full(4, 50.0)
p = 1 / (1 + exp(-x @ w))
loss = -mean(y * log(p) + (1 - y) * log(1 - p))

fn train() { update w -= 5 * grad(loss, w); return loss } given (x = features, y = cracked)

# On values each step is computed as written, and this is what that gives.
naive = value(p given (x = features))
assert isnan(mean(cracked * log(naive) + (1 - cracked) * log(1 - naive)))

losses = [train() for _ in range(400)]
print(f"loss: {losses[0]:.1f} at first, {losses[-1]:.3f} at last")
assert all(isfinite(losses)) and losses[-1] < 0.5

# The curvature of the total loss at its minimum gives the errors.
slope, curvature = value([grad(loss, w), hessian(loss, w)] given (x = features, y = cracked))
errors = sqrt(diag(inv(len(raw) * curvature)))
for name, weight, error in zip(names, value(w), errors) { print(f"{name:>8}: {weight:+.2f} +- {error:.2f}") }
assert norm(slope) < 1e-4 and w[0] > 2 * errors[0] and w[2] > 2 * errors[2]
