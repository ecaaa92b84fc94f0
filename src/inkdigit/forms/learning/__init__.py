"""Learns a template from a pile of filled sheets: the blank form, its fields, their types and their sums."""

from inkdigit.forms.learning.blank import NotOneFormError
from inkdigit.forms.learning.learnt import LearntTemplate, learn_template

__all__ = ["LearntTemplate", "NotOneFormError", "learn_template"]
