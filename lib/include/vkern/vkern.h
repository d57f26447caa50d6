/* vkern: Vulkan compute kernels that are tuned to the GPU they run on.
 *
 * These rules hold for every header.
 *
 * Status.   A call that can fail returns a vkern_status and sets vkern_last_error(). The library
 *           never aborts, exits or prints unasked.
 * Options.  Start an options struct from its _INIT macro, which sets its size and defaults, and
 *           then change fields. Zero means zero. A NULL pointer means all defaults. Structs that
 *           the library fills start from an _INIT macro too.
 * Lists.    A shape or a list of axes follows its count. Every other list comes before its count.
 * Output.   The last argument of an operation is its output. If it points to NULL, the result is
 *           allocated and the caller releases it. If it points to an array or a view, that must
 *           match in shape, type and device, and is written to; it may overlap the inputs.
 *           A refused call leaves it unchanged.
 * Order.    Operations return before the GPU has run them. A device has one stream, on which
 *           calls from any thread take effect in call order. Reading an array waits.
 * Deferral. A new result may be computed as late as it is needed, so that calls can share a
 *           kernel. A lack of memory for it then fails the calls that need it: see docs/graph.md.
 * Threads.  Any function may be called from any thread, on shared handles too, unless their
 *           header says otherwise. Releasing a handle must not race with another use of it.
 * Handles.  Releasing or closing NULL is harmless.
 * Text.     Paths and all other text are UTF-8, on Windows too.
 * Releases. What later libraries keep of this interface is in docs/compatibility.md. A later
 *           one may return an enumerator that this header lacks.
 */
#ifndef VKERN_VKERN_H
#define VKERN_VKERN_H

#include <vkern/array.h>
#include <vkern/attention.h>
#include <vkern/base.h>
#include <vkern/conv.h>
#include <vkern/device.h>
#include <vkern/fft.h>
#include <vkern/index.h>
#include <vkern/kernel.h>
#include <vkern/layer.h>
#include <vkern/lazy.h>
#include <vkern/map.h>
#include <vkern/matmul.h>
#include <vkern/measure.h>
#include <vkern/nn.h>
#include <vkern/norm.h>
#include <vkern/optimizer.h>
#include <vkern/quantized.h>
#include <vkern/random.h>
#include <vkern/recording.h>
#include <vkern/reduce.h>
#include <vkern/scan.h>
#include <vkern/sort.h>
#include <vkern/tape.h>
#include <vkern/timer.h>
#include <vkern/tune.h>
#include <vkern/weights.h>

#endif
