"""The first prompt of protocols whose agents say how sure they are."""

from moot.table.prompts import Prompt

STATE_CONFIDENCE = (
    'Work it out step by step. Then say how sure you are, from 0% to 100%, on a line that starts with "Confidence:". '
    "{format}"
)
WITH_CONFIDENCE = Prompt("confidence", "{task}\n\n" + STATE_CONFIDENCE)
