#include <cmath>

#include <monitor/kernels.hpp>

#include "examples/adamw/adamw.hpp"

namespace adamw {

using namespace monitor::kernels;

void step(const Tensors& tensors, const Settings& settings, const Context& context) {
  const auto& [count, rate, beta1, beta2, epsilon, decay, loss_scale, skip] = settings;
  const auto w = lazy(tensors.weights);
  const auto m = lazy(tensors.means);
  const auto v = lazy(tensors.squares);
  const auto g = tensors.gradients * (1 / lazy(loss_scale));
  const auto spread = sqrt(v * (1 / (1 - std::pow(beta2, count)))) + epsilon;
  const auto stepped = (1 - rate * decay) * w - rate / (1 - std::pow(beta1, count)) * m / spread;

  // The last assignment reads the new means and squares. Each tensor is read once and written once.
  evaluate(lazy_assign(m, select(skip, m, beta1 * m + (1 - beta1) * g)),
           lazy_assign(v, select(skip, v, beta2 * v + (1 - beta2) * g * g)),
           lazy_assign(w, select(skip, w, stepped)), context);
}

}  // namespace adamw
