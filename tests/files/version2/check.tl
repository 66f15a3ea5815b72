# What must hold once the session of `make.tl` is restored.

assert counted() == 2 and model(4.0) == 3 and counted() == 3
assert factorial(5) == 120 and array_equal(mapped(array([4.0, 8.0])), [3, 6])
assert grad(steep(b), b) == 7
add(2)
assert log == [1, 2]

assert "`k` has changed" in fails(outdated)
assert "two steps" in fails(lambda: train given (b = variables(model(1.0))[0]))
options["step"] += 1
train()
assert model(1.0) == 0.5625
options["rate"] = 1
assert "`options['rate']` has changed" in fails(train)
