#include <monitor/kernels.hpp>

#include "tests/kernels/assign_operations.hpp"

namespace monitor::test {

using namespace kernels;

void assign_every_operation(std::span<const MutableView> results, const TensorView& first,
                            const TensorView& second, const Scalar& limit, const Context& context) {
  const auto a = lazy(first);
  const auto b = lazy(second);
  const auto order = (a < b) + 2 * (a <= b) + 4 * (a > b) + 8 * (a >= b) + 16 * (a == b) + 32 * (a != b);
  const auto logic = (a && b) + 2 * (a || b) + 4 * !a + 8 * is_nan(a) + 16 * is_finite(a);
  evaluate(lazy_assign(results[0], a * b + -a),                //
           lazy_assign(results[1], sqrt(abs(a)) / b - limit),  //
           lazy_assign(results[2], order + 64 * logic),        //
           lazy_assign(results[3], select(a > 1, minimum(a, b), maximum(a, b))),
           lazy_assign(results[4], clamp(a, -lazy(limit), limit)),  //
           lazy_assign(results[5], cast<DType::float16>(a * b)),    //
           lazy_assign(results[6], limit), context);
}

}  // namespace monitor::test
