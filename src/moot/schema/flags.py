from moot.schema.validation_errors import from_flags as from_flags
