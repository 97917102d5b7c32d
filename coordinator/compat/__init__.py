"""Other tools' formats, translated into ours."""
