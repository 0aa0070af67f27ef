"""CuPy: a raw module with a written global, a texture, pinned and managed memory."""

import cupy
import cupyx
import numpy as np
from cupy.cuda import runtime, texture

module = cupy.RawModule(
    code="""
    extern "C" {
    __device__ float total[64];
    __global__ void sample(cudaTextureObject_t image, const float *bias, float *out) {
        out[threadIdx.x] = total[threadIdx.x] += tex2D<float>(image, threadIdx.x, 1) + bias[0];
    }
    }"""
)
channel = texture.ChannelFormatDescriptor(32, 0, 0, 0, runtime.cudaChannelFormatKindFloat)
array = texture.CUDAarray(channel, 64, 4)
array.copy_from(np.arange(256, dtype=np.float32).reshape(4, 64))
image = texture.TextureObject(
    texture.ResourceDescriptor(runtime.cudaResourceTypeArray, cuArr=array),
    texture.TextureDescriptor(
        (runtime.cudaAddressModeClamp,) * 2, runtime.cudaFilterModePoint, runtime.cudaReadModeElementType
    ),
)
bias = cupy.ndarray(1, np.float32, cupy.cuda.malloc_managed(4))
total = cupy.ndarray(64, np.float32, module.get_global("total"))
out = cupy.empty(64, np.float32)
pinned = cupyx.zeros_pinned(64, np.float32)
for step in range(3):
    bias.fill(step)
    module.get_function("sample")((1,), (64,), (image, bias, out))
    print(out.get(out=pinned).sum(), (total * 2).get().sum())
