"""From timestamps to steps and calendar phases, and back. Stamps are microseconds since 1970, UTC."""
