#include "kernels/cpu/damage.hpp"

#include <cstring>

#include "kernels/core/damage_search.hpp"
#include "kernels/cpu/parallel.hpp"

namespace monitor::kernels::cpu {
namespace {

// All axes in one pass, by lines along the last.
template <DType kType>
void weigh(const TensorSearch tensor, const TensorView& view, std::span<std::uint64_t> cells) {
  using Bits = typename Element<kType>::Bits;
  const AxisSearch along = tensor.axes[tensor.axis_count - 1];
  const std::int64_t stride = view.layout.strides[along.axis];
  const Layout layout = view.layout.merged();
  for (std::uint32_t index = 0; index < tensor.count; index += along.length) {
    const Bits* line = static_cast<const Bits*>(view.data) + layout.offset_of(index);
    std::uint64_t sum = 0;
    for (std::uint32_t slice = 0; slice < along.length; ++slice) {
      const std::uint64_t weight = tensor.weight_of<kType>(line[slice * stride]);
      cells[along.cell_of(slice)] += weight;
      sum += weight;
    }
    if (sum == 0) continue;
    for (const AxisSearch& axis : std::span(tensor.axes).first(tensor.axis_count - 1)) {
      cells[axis.cell_of(index / axis.inner % axis.length)] += sum;
    }
  }
}

TensorDamage search(const TensorSearch& tensor, const TensorView& view, std::span<std::uint64_t> cells) {
  with_dtype(view.dtype, [&](auto type) { weigh<type()>(tensor, view, cells); });
  TensorDamage damage = tensor.result();
  for (std::uint32_t slot = 0; slot < tensor.axis_count; ++slot) {
    const AxisSearch& axis = tensor.axes[slot];
    for (std::uint32_t cell = 0; cell < axis.cell_count(); ++cell) {
      damage.axes[slot].slices.add(cell, cells[axis.first_cell + cell]);
    }
  }
  return damage;
}

}  // namespace

std::size_t DamageFinder::find(std::span<const ScanInput> inputs, std::span<std::byte> output) {
  const DefaultFloatMode float_mode;
  const ScanOutput scan(output.data(), inputs.size());
  // Another process may share the output, so what bounds our reads and writes does not come from there.
  const auto suspect_at = [&](std::uint32_t place) {
    Suspect suspect = Suspect::of(scan.entry(place).partial);
    suspect.count = inputs[place].view.layout.count();
    return suspect;
  };
  limits_.resize(std::max(limits_.size(), inputs.size()));
  Suspects suspects{};
  for (std::uint32_t place = 0; place < inputs.size(); ++place) {
    Suspicion suspicion = limits_[place].screen(suspect_at(place), place, inputs[place].in_totals);
    if (suspicion == 0) continue;
    for (Suspicion& kept : suspects) {
      if (suspicion > kept) std::swap(suspicion, kept);
    }
  }
  if (suspects.front() == 0) return 0;

  StepSearch step{};
  for (const Suspicion suspicion : suspects) {
    if (suspicion == 0) break;
    const std::uint32_t place = place_of(suspicion);
    step.admit(place, suspect_at(place), Outline::of(inputs[place].view.layout));
  }
  std::vector<std::uint64_t> cells(step.cell_count);
  std::array<TensorDamage, kMaxDamaged> found;
  parallel_for(step.tensor_count, thread_count(0), [&](std::size_t task, std::size_t /*seat*/) {
    found[task] = search(step.tensors[task], inputs[step.tensors[task].place].view, cells);
  });
  const std::size_t bytes = step.tensor_count * sizeof(TensorDamage);
  std::memcpy(output.data() + std::min<std::size_t>(scan.header().used_bytes, output.size()), found.data(),
              bytes);
  return bytes;
}

}  // namespace monitor::kernels::cpu
