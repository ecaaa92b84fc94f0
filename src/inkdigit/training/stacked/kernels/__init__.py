"""The stacked step as Triton kernels. Nothing outside this package imports it unless Triton is installed.

Products take bfloat16 operands and add up in float32, and weights stay in float32. Given float32 buffers the same
kernels compute in full precision, which is how they are tested. No sum depends on the number of runs or on the
order in which programs finish, so a run should give the same bits in any stack.
"""
