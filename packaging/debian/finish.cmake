# Gives the staged files the form that Debian expects, whatever the builder's umask.

execute_process(COMMAND gzip -9n usr/share/man/man1/topicbridge.1
                WORKING_DIRECTORY ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
execute_process(COMMAND chmod -R u=rwX,go=rX ${CPACK_TEMPORARY_DIRECTORY} COMMAND_ERROR_IS_FATAL ANY)
