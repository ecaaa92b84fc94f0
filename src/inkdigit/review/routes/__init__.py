"""The requests that the page makes: a module for each of its views."""
