# What exported code uses of SpecialFunctions, on the MPFR library that comes with Julia.
# The signatures are the package's, and so are the arguments for which a function throws.
module SpecialFunctions

for (name, routine) in (
    :big_gamma => :mpfr_gamma, :big_digamma => :mpfr_digamma, :big_erf => :mpfr_erf,
    :big_erfc => :mpfr_erfc, :big_ei => :mpfr_eint,
)
    @eval function $name(x)
        result = BigFloat()
        ccall(($(QuoteNode(routine)), Base.MPFR.libmpfr), Cint,
              (Ref{BigFloat}, Ref{BigFloat}, Cint), result, BigFloat(x), 0)
        return result
    end
end

checked(value, x) = isnan(value) && !isnan(x) ? throw(DomainError(x)) : Float64(value)

gamma(x::Real) = checked(big_gamma(x), x)
digamma(x::Real) = x == -Inf ? throw(DomainError(x)) : Float64(big_digamma(x))
trigamma(x::Real) = x == -Inf ? throw(DomainError(x)) : polygamma(1, x)
erf(x::Real) = Float64(big_erf(x))
erfc(x::Real) = Float64(big_erfc(x))
erfcx(x::Real) = Float64(x > 1e9 ? 1 / (sqrt(big(pi)) * x) : exp(big(float(x))^2) * big_erfc(x))
expint(x::Real) = x < 0 ? throw(DomainError(x)) : Float64(-big_ei(-x))
expinti(x::Real) = Float64(big_ei(x))

function logabsgamma(x::Real)
    result, sign = BigFloat(), Ref{Cint}()
    ccall((:mpfr_lgamma, Base.MPFR.libmpfr), Cint,
          (Ref{BigFloat}, Ref{Cint}, Ref{BigFloat}, Cint), result, sign, BigFloat(x), 0)
    return Float64(result), Int(sign[])
end

loggamma(x::Real) = logabsgamma(x)[2] < 0 ? throw(DomainError(x)) : logabsgamma(x)[1]

function polygamma(m::Integer, x::Real)
    h = BigFloat(x) / 2^40
    steps = ((-1)^k * binomial(m, k) * big_digamma(x + (m / 2 - k) * h) for k in 0:m)
    return Float64(sum(steps) / h^m)
end

# The sum of a series whose terms have these ratios.
function series(ratio, term)
    total, k = term, 0
    while abs(term) > eps(total)
        total += term *= ratio(k += 1)
    end
    return total
end

function erfi(x::Real)
    z = BigFloat(x)
    return Float64(series(k -> z^2 * (2k - 1) / (k * (2k + 1)), 2z / sqrt(big(pi))))
end

function besselix(nu::Real, x::Real)
    x < 0 && !isinteger(nu) && throw(DomainError(x))
    v, z = BigFloat(nu), BigFloat(x)
    first = (z / 2)^v / big_gamma(v + 1)
    return Float64(series(k -> z^2 / (4k * (k + v)), first) * exp(-abs(z)))
end

function besselkx(nu::Real, x::Real)
    x < 0 && throw(DomainError(x))
    h = 0.05 / sqrt(1 + x + abs(nu))
    heights = [exp(-2x * sinh(t / 2)^2) * cosh(nu * t) for t in 0:h:12]
    return h * (sum(heights) - 0.5)
end

struct AmosException <: Exception
    id::Int32
end

finite(value) = isfinite(value) ? value : throw(AmosException(2))

besseli(nu::Real, x::Real) = finite(besselix(nu, x) * exp(abs(x)))
besselk(nu::Real, x::Real) = besselkx(nu, x) * exp(-x)

end
