// All-pairs gravity as it is written by hand: each block stages a tile of bodies in shared memory,
// and reads each with one 16-byte load. The number of bodies is a multiple of the tile.
template <bool FAST, int TILE>
__global__ void __launch_bounds__(TILE)
accelerate(const float *__restrict__ x, const float *__restrict__ y, const float *__restrict__ z,
           const float *__restrict__ mass, float *ax, float *ay, float *az, int n) {
  __shared__ float4 tile[TILE];
  int i = blockIdx.x * TILE + threadIdx.x;
  float3 here = {x[i], y[i], z[i]}, sum = {0, 0, 0};
  for (int j = threadIdx.x; j < n; j += TILE) {
    tile[threadIdx.x] = {x[j], y[j], z[j], mass[j]};
    __syncthreads();
#pragma unroll 32
    for (int k = 0; k < TILE; k++) {
      float4 body = tile[k];
      float dx = body.x - here.x, dy = body.y - here.y, dz = body.z - here.z;
      float square = 0.01f + dx * dx + dy * dy + dz * dz, inverse;
      if (FAST)
        asm("rsqrt.approx.ftz.f32 %0, %1;" : "=f"(inverse) : "f"(square));
      else
        inverse = 1 / sqrtf(square);
      float pull = body.w * inverse * inverse * inverse;
      sum.x += pull * dx, sum.y += pull * dy, sum.z += pull * dz;
    }
    __syncthreads();
  }
  ax[i] = sum.x, ay[i] = sum.y, az[i] = sum.z;
}
