# Writes OUTPUT: a copy of SOURCE with the one place that the file PATCH names changed.
# A patch sets `old` and `new`.
include(${PATCH})
file(READ ${SOURCE} text)
string(FIND "${text}" "${old}" first)
string(FIND "${text}" "${old}" last REVERSE)
if(first EQUAL -1 OR NOT first EQUAL last)
  message(FATAL_ERROR "${PATCH} no longer applies: ${SOURCE} must have this exactly once:\n${old}")
endif()
string(REPLACE "${old}" "${new}" text "${text}")
file(WRITE ${OUTPUT} "${text}")
