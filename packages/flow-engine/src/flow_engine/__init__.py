"""Run Flow workflows."""

from .api import execute, execute_sync
from .metrics import MetricsCollector
from .runtime.errors import (
    StoreError,
    WorkflowBudgetExceeded,
    WorkflowError,
    WorkflowExecutionError,
    WorkflowPaused,
)
from .runtime.events import (
    AgentText,
    AgentToolCall,
    AgentToolResult,
    Event,
    FanStarted,
    LoopFired,
    NodeCancelled,
    NodeFailed,
    NodeFinished,
    NodeRetrying,
    NodeReused,
    NodeSkipped,
    NodeStarted,
    NodeWaiting,
)
from .runtime.options import RunOptions
from .runtime.outcome import ExecResult
from .runtime.records import CheckpointStore, MemoryCheckpointStore, Record, RunInfo
from .runtime.scripts import ScriptContext
from .runtime.sqlite_store import SQLiteCheckpointStore

__all__ = [
    "AgentText",
    "AgentToolCall",
    "AgentToolResult",
    "CheckpointStore",
    "Event",
    "ExecResult",
    "FanStarted",
    "LoopFired",
    "MemoryCheckpointStore",
    "MetricsCollector",
    "NodeCancelled",
    "NodeFailed",
    "NodeFinished",
    "NodeRetrying",
    "NodeReused",
    "NodeSkipped",
    "NodeStarted",
    "NodeWaiting",
    "Record",
    "RunInfo",
    "RunOptions",
    "SQLiteCheckpointStore",
    "ScriptContext",
    "StoreError",
    "WorkflowBudgetExceeded",
    "WorkflowError",
    "WorkflowExecutionError",
    "WorkflowPaused",
    "execute",
    "execute_sync",
]
