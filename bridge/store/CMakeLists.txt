target_sources(bridge PRIVATE pages.cpp salvage.cpp schema.cpp survey.cpp witness.cpp)
