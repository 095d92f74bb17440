# The width of the ID columns in Temporal's SQL schema.
limit.maxIDLength:
  - value: 255
# Lets the worker use its search attributes as soon as it has registered them.
system.forceSearchAttributesCacheRefreshOnRead:
  - value: true
