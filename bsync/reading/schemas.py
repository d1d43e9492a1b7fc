"""Reads the JSON Schema that a reply is to fit."""

import json
from functools import lru_cache
from typing import Any

from referencing import Registry, Resource
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from bsync.errors import BsyncError


@lru_cache(maxsize=64)
def validator_for(schema: str) -> Any:
    """What checks a value against that schema, or an error if it is none."""
    # With its optional parts it takes seconds to import, and most runs have no schema.
    from jsonschema import SchemaError, validators

    rules = json.loads(schema)
    kind = validators.validator_for(rules, default=validators.Draft202012Validator)
    try:
        kind.check_schema(rules)
    except SchemaError as error:
        raise BsyncError(f"schema is not a JSON Schema: {error.message}.") from None
    if not rules.keys() & kind.VALIDATORS.keys():  # Such as an example in the schema's place.
        raise BsyncError(
            "schema has no keyword of JSON Schema, so any reply would fit. Write one such as "
            '{"type": "object", "properties": {…}}, or give a pydantic model.'
        )
    whole = specification_with(kind.META_SCHEMA["$schema"]).create_resource(rules)
    _check_references(whole, Registry().resolver_with_root(whole))
    return kind(rules, registry=Registry())  # With no registry, it would fetch from the web.


def _check_references(part: Resource, resolver: Any) -> None:
    """A reference to nothing would otherwise show only in a reply that has been paid for."""
    if isinstance(part.contents, dict) and "$ref" in part.contents:
        reference = part.contents["$ref"]
        try:
            resolver.lookup(reference)
        except Unresolvable:
            raise BsyncError(
                f"schema refers to {reference}, which it lacks. Put that part under its own $defs."
            ) from None
    for inner in part.subresources():
        _check_references(inner, resolver.in_subresource(inner))
