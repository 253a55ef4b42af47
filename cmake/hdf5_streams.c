/* What the static HDF5 prints to; see hdf5.cmake. */

#include <stdio.h>

FILE* octavo_hdf5_stdout __attribute__((visibility("hidden")));
FILE* octavo_hdf5_stderr __attribute__((visibility("hidden")));

__attribute__((constructor)) static void set_streams(void) {
  octavo_hdf5_stdout = stdout;
  octavo_hdf5_stderr = stderr;
}
