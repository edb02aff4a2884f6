"""The JSON Schemas of requests and replies, and the checks across a request's fields."""
