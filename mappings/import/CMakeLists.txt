add_library(importers INTERFACE)
