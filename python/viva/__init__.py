"""VIVA: an embeddable video database. Start with `viva.connect`."""

from viva import _release
from viva._audit import Audit, AuditReport
from viva._connect import connect
from viva._database import Database, IngestReport
from viva._engine import AUDIO_RATE, Expr, call, case, col, lambda_, lit, star, struct
from viva._errors import Error, FunctionError, MediaError, QueryError, StorageError, VivaWarning
from viva._find import find
from viva._progress import Estimate, Progress
from viva._questions import ask, caption
from viva._receipts import Verification
from viva._relation import Relation
from viva._result import Result
from viva._shorthands import color, count_of, only, plate_vote, plates, same_plate
from viva._stats import Guarantee, Stats
from viva._streams import Stream, Subscription, Update
from viva._values import Box, Detection, Event, TrackedDetection, Window

__version__ = _release.RELEASE

__all__ = [
    "AUDIO_RATE",
    "Audit",
    "AuditReport",
    "Box",
    "Database",
    "Detection",
    "Error",
    "Estimate",
    "Event",
    "Expr",
    "FunctionError",
    "Guarantee",
    "IngestReport",
    "MediaError",
    "Progress",
    "QueryError",
    "Relation",
    "Result",
    "Stats",
    "StorageError",
    "Stream",
    "Subscription",
    "TrackedDetection",
    "Update",
    "Verification",
    "VivaWarning",
    "Window",
    "ask",
    "call",
    "caption",
    "case",
    "col",
    "color",
    "connect",
    "count_of",
    "find",
    "lambda_",
    "lit",
    "only",
    "plate_vote",
    "plates",
    "same_plate",
    "star",
    "struct",
]
