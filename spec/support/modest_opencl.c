/* Stands before the OpenCL loader, and hides f64 and 64-bit atomics from it and from its compiler.
 */
#include <dlfcn.h>
#include <stdint.h>
#include <string.h>

enum { DEVICE_EXTENSIONS = 0x1030, DEVICE_DOUBLE_FP_CONFIG = 0x1032, MOST_TEXTS = 8 };

typedef int32_t GetDeviceInfo(void *, uint32_t, size_t, void *, size_t *);
typedef void *CreateProgram(void *, uint32_t, const char **, const size_t *, int32_t *);

GetDeviceInfo clGetDeviceInfo;
CreateProgram clCreateProgramWithSource;

int32_t clGetDeviceInfo(void *device, uint32_t name, size_t size, void *value, size_t *given) {
  GetDeviceInfo *real = (GetDeviceInfo *)dlsym(RTLD_NEXT, "clGetDeviceInfo");
  int32_t result = real(device, name, size, value, given);
  if (value && (name == DEVICE_EXTENSIONS || name == DEVICE_DOUBLE_FP_CONFIG))
    memset(value, 0, size);
  return result;
}

void *clCreateProgramWithSource(void *context, uint32_t count, const char **texts,
                                const size_t *lengths, int32_t *result) {
  CreateProgram *real = (CreateProgram *)dlsym(RTLD_NEXT, "clCreateProgramWithSource");
  const char *all[MOST_TEXTS] = {"#undef cl_khr_fp64\n#undef cl_khr_int64_base_atomics\n"};
  size_t sizes[MOST_TEXTS] = {strlen(all[0])};
  for (uint32_t i = 0; i < count && i + 1 < MOST_TEXTS; i++) {
    all[i + 1] = texts[i];
    sizes[i + 1] = lengths[i];
  }
  return real(context, count + 1, all, sizes, result);
}
