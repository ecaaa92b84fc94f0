"""A small data set of real digits, for tests that train."""

from functools import cache

from inkdigit.datasets import Dataset, load_test_set


@cache
def few_digits(train=600, test=200):
    mnist = load_test_set("mnist")
    return Dataset("few", mnist.classes, mnist.test.take(slice(train)), mnist.test.take(slice(-test, None)))
