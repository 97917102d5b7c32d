from tests.support.github import hub

__all__ = ["hub"]
