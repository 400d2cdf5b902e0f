// The algorithms of rows/cooperative.lua and examples/tiled_product.lua, written by hand.

__device__ int place(int thread, int n) { return n / 4 * 64 + thread * 4 + n % 4; }

__global__ void __launch_bounds__(256)
multiply(const float *__restrict__ a, const float *__restrict__ b, float *c, int depth, int width) {
  __shared__ __align__(16) float a_strip[8][132], b_strip[8][128];
  int t = threadIdx.x, y = t / 16, x = t % 16, top = blockIdx.y * 128, left = blockIdx.x * 128;
  float sums[8][8] = {};
  for (int done = 0; done < depth; done += 8) {
#pragma unroll
    for (int n = 0; n < 1024; n += 256) {
      a_strip[t % 8][(n + t) / 8] = a[(top + (n + t) / 8) * depth + done + t % 8];
      b_strip[(n + t) / 128][t % 128] = b[(done + (n + t) / 128) * width + left + t % 128];
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < 8; k++) {
      float from_a[8], from_b[8];
      for (int n = 0; n < 8; n++) from_a[n] = a_strip[k][place(y, n)], from_b[n] = b_strip[k][place(x, n)];
      for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j++) sums[i][j] += from_a[i] * from_b[j];
    }
    __syncthreads();
  }
#pragma unroll
  for (int i = 0; i < 8; i++)
#pragma unroll
    for (int j = 0; j < 8; j++) c[(top + place(y, i)) * width + left + place(x, j)] = sums[i][j];
}

__global__ void __launch_bounds__(256) count(const unsigned char *__restrict__ bytes, int *counts, int n) {
  __shared__ int own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  for (int j = blockIdx.x * 256 + threadIdx.x; j < n; j += 1 << 18) atomicAdd(&own[bytes[j]], 1);
  __syncthreads();
  atomicAdd(&counts[threadIdx.x], own[threadIdx.x]);
}

__global__ void __launch_bounds__(256) transpose(const float *__restrict__ from, float *to, int side) {
  __shared__ float tile[32][33];
  int x = threadIdx.x, y = threadIdx.y, top = blockIdx.y * 32, left = blockIdx.x * 32;
  for (int k = 0; k < 32; k += 8) tile[y + k][x] = from[(top + y + k) * side + left + x];
  __syncthreads();
  for (int k = 0; k < 32; k += 8) to[(left + y + k) * side + top + x] = tile[x][y + k];
}
