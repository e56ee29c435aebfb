"""Every threshold at which a number counts as rounding, with its reason.

A float keeps 16 digits. Solving a Gram matrix with a unit diagonal loses as many as its least
eigenvalue has leading zeros, so each route gives up where too few would be left.
"""

# A column is aliased if less than this share of its length is new. True collinearity leaves about
# 1e-15, and a hard but sound design, such as NIST's Filip in raw powers, 5e-8.
ALIASED = 1e-10
# x·β is undetermined if x has more than this share along a direction that the rows leave free.
ESTIMABLE = 1e-8
# Residuals this small beside the response are rounding: the fit is exact.
ROUNDING = 1e-15
# A variance under this share of the mean square is that of a constant column.
CONSTANT = 1e-13
# A GLM's fold has settled once no η has further to go. Log-odds must tie to 10 decimals in the AUC.
SETTLED = 1e-12
# A row's information stays above this where its mean has rounded to a limit, as steps divide by it.
LEAST_INFORMATION = 1e-30

# Least eigenvalues. Cholesky stands in for QR in every fit that follows, so it must keep 12 digits.
CHOLESKY = 1e-4
# A fold's Gram matrix is a difference from the identity; 10 digits are kept.
DOWNDATE = 1e-6
# Running sums keep 9 digits, which is still more than the search for ρ does.
RUNNING_SUMS = 1e-7
# Sparse elimination sees only pivots, which can be a hundred times the least eigenvalue.
PIVOT = 1e-5
# A replicate needs few digits, as its Monte Carlo error is far larger.
RESAMPLE = 1e-8
# A GLM's fold that keeps less of the information in some direction is near to separation.
INFORMATION = 1e-4
# An iteration corrects its own rounding, so its steps need only point the right way.
ITERATION = 1e-12
# An eigenvalue under this is zero, where a lost category says that one should be.
NULL = 1e-13
# The same for a pivot, which gathers the rounding of all the levels before it.
LOST_LEVEL = 1e-11

# An iterated replicate stops about this share of its standard error short. Chance moves the end of
# an interval from 10,000 resamples some 30 times as far, and these errors mostly cancel.
REPLICATE = 1e-3
# What single precision may leave in such a replicate, as a share of the residuals' size.
SINGLE_PRECISION = 1e-5
# Units with no more leverage than this keep a tenth of their information in every direction, in all
# but p·e⁻²⁰ of resamples, by the matrix Chernoff bound.
LIGHT_LEVERAGE = 1 / 30

# A difference of sums is worked out again if it is less than this share of them.
CANCELLATION = 1e-6
# An error this small in 1/df moves the ends of a t interval by about that share of its width.
RECIPROCAL_DF = 1e-5
# A row whose leverage is this near to 1 is fitted exactly, and has no residual to inflate.
ONE_MINUS_H = 1e-6
# Whitening leaves a column with less than this share new as it is, or it would hide the loss.
STRETCH = 1e-5
