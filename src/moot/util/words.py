from moot.util.text import join_names as join_names
from moot.util.text import pluralise as pluralise
