"""The frozen types that all other packages share. They import nothing else of ours, and do no work."""

from harness.model.bisection import *
from harness.model.config import *
from harness.model.divergence import *
from harness.model.envfile import *
from harness.model.hunks import *
from harness.model.observation import *
from harness.model.outputs import *
from harness.model.records import *
from harness.model.request import *
from harness.model.scenario import *
from harness.model.vocabulary import *
