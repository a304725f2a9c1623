"""These functions now live in `moot.grading.kinds`."""

from moot.grading.kinds import at_risk as at_risk
from moot.grading.kinds import gives as gives
from moot.grading.kinds import offered as offered
