"""Read, check and write Flow workflows. Nothing here runs user code."""

from .diagnostics import Diagnostic, WorkflowValidationError
from .fields import workflow_json_schema
from .loading import load_workflow, parse_workflow
from .model import IN, OUTPUT, Edge, Node, Port, Signature, Workflow
from .reading import Source, parse_source, read_source
from .writing import dump_document, embed_in_svg, write_atomically, write_document

__all__ = [
    "IN",
    "OUTPUT",
    "Diagnostic",
    "Edge",
    "Node",
    "Port",
    "Signature",
    "Source",
    "Workflow",
    "WorkflowValidationError",
    "dump_document",
    "embed_in_svg",
    "load_workflow",
    "parse_source",
    "parse_workflow",
    "read_source",
    "workflow_json_schema",
    "write_atomically",
    "write_document",
]
