# ONNX's elementwise operators.

# For an operator that once had another meaning under the same attributes.
def since(first, version) {
  assert version >= first, f"it is read from opset {first} on, and the file is of opset {version}"
}

Abs = abs
Neg = negative
Sign = sign
Sqrt = sqrt
Exp = exp
Expm1 = expm1
Log = log
Log1p = log1p
Sin = sin
Cos = cos
Tan = tan
Asin = arcsin
Acos = arccos
Atan = arctan
Sinh = sinh
Cosh = cosh
Tanh = tanh
Asinh = arcsinh
Acosh = arccosh
Atanh = arctanh
Floor = floor
Ceil = ceil
Round = rint
IsNaN = isnan
Relu = relu
Sigmoid = sigmoid
Softplus = softplus
Gelu = gelu
Sub = subtract
Mul = multiply
Equal = equal
Less = less
LessOrEqual = less_equal
Greater = greater
GreaterOrEqual = greater_equal
Not = invert
And = bitwise_and
Or = bitwise_or
Xor = bitwise_xor
BitwiseNot = invert
BitwiseAnd = bitwise_and
BitwiseOr = bitwise_or
BitwiseXor = bitwise_xor
Div = quotient

def Identity(x, *, stops_gradient=None) = x if stops_gradient is None else stop_gradient(x)

def Add(a, b) = fitted(a, b) + fitted(b, a)

def Where(test, yes, no) = where(test, yes, no)

def Erf(x) = cast(erf(x), x.dtype)

def Reciprocal(x) = 1 / x

def Mod(a, b, *, fmod=0) = remainder(a, b) if fmod else a % b

# The result has the base's dtype, whatever the exponent's is.
def Pow(x, y) {
  if x.dtype == y.dtype { return x ** y }
  dtype = _widen(x).dtype if is_float(x) else f64 if is_float(y) else i64
  return cast(cast(x, dtype) ** cast(y, dtype), x.dtype)
}

def BitShift(x, y, *, direction) {
  return x << y if one_of(direction, ("LEFT", "RIGHT"), "the direction") == "LEFT" else x >> y
}

def Max(*xs) = joined(maximum, xs)

def Min(*xs) = joined(minimum, xs)

def Sum(*xs) = joined(add, xs)

def Mean(*xs) = joined(add, xs) / len(xs)

def Clip(x, min=None, max=None) = clip(x, *[None if end is None else scalar(end) for end in (min, max)])

def IsInf(x, *, detect_negative=1, detect_positive=1) {
  return ((x == -inf) & (detect_negative != 0)) | ((x == inf) & (detect_positive != 0))
}

# `saturate` and `round_mode` have a meaning only for 8-bit floats, which Tallow lacks.
def Cast(x, *, to, saturate=1, round_mode="up") = cast(x, to)

def CastLike(x, like, *, saturate=1, round_mode="up") = cast(x, like.dtype)

def Elu(x, *, alpha=1.0) = elu(x, alpha)

def Selu(x, *, alpha=1.67326319217681884765625, gamma=1.05070102214813232421875, _version) {
  since(6, _version)
  return gamma * elu(x, alpha)
}

def Celu(x, *, alpha=1.0) = where(x > 0, x, alpha * expm1(x / alpha))

def LeakyRelu(x, *, alpha=0.009999999776482582) = where(x < 0, alpha * x, x)

def PRelu(x, slope, *, _version) {
  since(7, _version)
  return where(x < 0, slope * x, x)
}

def ThresholdedRelu(x, *, alpha=1.0) = where(x > alpha, x, 0)

def HardSigmoid(x, *, alpha=0.20000000298023224, beta=0.5) = clip(alpha * x + beta, 0, 1)

def HardSwish(x) = x * clip(x / 6 + 0.5, 0, 1)

def Softsign(x) = x / (1 + abs(x))

def Swish(x, *, alpha=1.0) = x * sigmoid(alpha * x)

def Mish(x) = x * tanh(softplus(x))

def Dropout(x, ratio=0.5, training=False, *, seed=None, is_test=0, _version) {
  if not is_test { since(7, _version) }
  ratio, idle = scalar(ratio), _settled(logical_not(scalar(training)) | (scalar(ratio) == 0))
  if surely(idle) or seed is not None {
    message = "a `Dropout` that has a seed cannot train: Tallow's generator would drop other elements"
    return checked(x, idle, message), filled(x.shape, True)
  }
  factors = dropout(ones_like(x), where(idle, 0, ratio))
  return x * factors, factors != 0
}

