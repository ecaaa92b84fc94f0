"""The names that people give to the splits of a data set."""

import re

ROLES = {
    "train": ("train", "training"),
    "validation": ("validation", "val", "valid", "dev"),
    "test": ("test", "testing", "t10k"),
}
_FILLERS = "set|data|dataset|images?|imgs?|pictures|pics|digits|samples?|split|files|mnist|public|private|[0-9]+"


def words_of(name: str) -> list[str]:
    """Return the words of a name in lower case: `trainingSet` and `training_set` both have two."""
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def role_of(name: str) -> str:
    """Return `train`, `validation` or `test` if that is all that `name` says, as `testSet` does, and otherwise ""."""
    joined = "".join(words_of(name))
    patterns = {role: f"({_FILLERS}){{0,2}}({'|'.join(words)})({_FILLERS}){{0,2}}" for role, words in ROLES.items()}
    return next((role for role, pattern in patterns.items() if re.fullmatch(pattern, joined)), "")


def role_in(name: str) -> str:
    """Return the role that any word of a longer name has, as in `emnist-digits-test.csv`, and otherwise ""."""
    return next(filter(None, map(role_of, words_of(name))), "")
