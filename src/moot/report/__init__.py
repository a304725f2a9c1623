"""A study's result as people read it.

`sections` builds each part of a report once, as `blocks`. `terminal`, `page`, `summary` and `decision` each choose the
blocks of one document, and `render` writes those out.
"""
