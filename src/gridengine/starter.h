/* Grid Engine's starter_method, which must start the job as its shepherd would have. */
#pragma once

/* words are the script or the command, and its arguments. Returns only if it cannot be run. */
int starter_main(char **words);
