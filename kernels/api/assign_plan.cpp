#include "kernels/api/assign_plan.hpp"

#include <algorithm>
#include <string>

#include "kernels/api/arguments.hpp"
#include "kernels/core/formatted.hpp"
#include "kernels/core/overlap.hpp"

namespace monitor::kernels {
namespace {

std::span<const std::int64_t> shape_of(const TensorView& view) {
  return std::span(view.layout.shape).first(view.layout.rank);
}

// A tensor, list, scalar or flag of the request. One that the formulas name again is here once.
struct Argument {
  Operand operand;
  std::string name;
  bool written = false;
};

// The bytes of one member of an argument.
struct Access {
  Footprint bytes;
  const Argument* argument;
  std::size_t member : 63;
  bool written : 1;
};

class Planner {
 public:
  explicit Planner(const AssignRequest& request) : request_(request) {
    const Operand* source = request.sources.data();
    for (std::size_t assignment = 0; assignment < request.targets.size(); ++assignment) {
      targets_.push_back(name(request.targets[assignment], [&] { return "the target" + of(assignment); }));
      tensors_[targets_.back()].written = true;
      for (int place = 0; place < request.source_counts[assignment]; ++place) {
        sources_.push_back(
            name(*source++, [&] { return "source " + std::to_string(place) + of(assignment); }));
      }
    }
    members_ = tensors_.front().operand.size();
    if (members_ > 0) {
      plan_.device = tensors_.front().operand[0].device;
    } else if (request.flag) {
      plan_.device = request.flag->device;
    }
  }

  AssignPlan plan() && {
    for (const auto& [operand, name, written] : tensors_) {
      if (operand.size() == members_) continue;
      refuse({name},
             formatted("it has {} tensors, and {} has {}", operand.size(), tensors_[0].name, members_));
    }
    accesses_.reserve(members_ * tensors_.size() + request_.scalars.size() + 1);
    for (std::size_t member = 0; member < members_; ++member) add_member(member);
    add_numbers();
    check_overlaps();
    return std::move(plan_);
  }

 private:
  [[nodiscard]] std::string of(std::size_t assignment) const {
    return request_.targets.size() > 1 ? " of assignment " + std::to_string(assignment) : "";
  }

  int name(const Operand& operand, const auto& make_name) {
    const auto place = std::ranges::find(tensors_, operand, &Argument::operand) - tensors_.begin();
    if (place == std::ssize(tensors_)) tensors_.push_back({operand, make_name()});
    return static_cast<int>(place);
  }

  // "source 1" for a single tensor, and "source 1, tensor 7" in a list.
  static std::string name_of(const Argument& argument, std::size_t member) {
    return argument.operand.size() > 1 ? formatted("{}, tensor {}", argument.name, member) : argument.name;
  }

  void check_member(const Argument& argument, std::size_t member, const TensorView& view) const {
    try {
      check_view(view, plan_.device, {argument.name});
    } catch (const std::invalid_argument&) {  // a member's name is too costly to make ahead
      check_view(view, plan_.device, {name_of(argument, member)});
    }
    if (!slots_.empty() && !std::ranges::equal(shape_of(view), shape_of(slots_[0]))) {
      refuse({name_of(argument, member)},
             formatted("its shape is {}, and that of {} is {}", shape_text(view.layout),
                       name_of(tensors_[0], member), shape_text(slots_[0].layout)));
    }
    if (argument.written && view.layout.count() > 0 && may_overlap_itself(view.layout)) {
      refuse({name_of(argument, member)}, "it is written, and its strides let its own elements overlap");
    }
  }

  // Gives each distinct tensor a slot. Different lists may have a member in common.
  void add_member(std::size_t member) {
    slots_.clear();
    slot_of_.resize(tensors_.size());
    const std::size_t first_access = accesses_.size();
    for (std::size_t tensor = 0; tensor < tensors_.size(); ++tensor) {
      const Argument& argument = tensors_[tensor];
      const TensorView view = argument.operand[member];
      check_member(argument, member, view);
      const auto is_same = [&](const TensorView& other) {
        return view.data == other.data && view.dtype == other.dtype &&
               same_strides(view.layout, other.layout);
      };
      const std::size_t slot = std::ranges::find_if(slots_, is_same) - slots_.begin();
      if (slot == slots_.size()) {
        slots_.push_back(view);
        accesses_.push_back({footprint_of(view), &argument, member, false});
      }
      accesses_[first_access + slot].written |= argument.written;
      slot_of_[tensor] = static_cast<std::uint8_t>(slot);
    }
    if (slots_.size() > kMaxSlots) {
      refuse({"the assignments"},
             formatted("they name {} different tensors, and at most {} fit", slots_.size(), kMaxSlots));
    }
    if (slots_[0].layout.count() == 0) {
      accesses_.resize(first_access);
    } else {
      jobs_of_member().add(slots_);
    }
  }

  // Most members are routed as the one before.
  JobList& jobs_of_member() {
    const bool wide = std::ranges::contains(slots_, DType::float64, &TensorView::dtype);
    if (last_pass_ == nullptr || wide != last_pass_->routing.wide || slot_of_ != last_slot_of_) {
      last_pass_ = &pass_for(routing(wide));
      last_slot_of_ = slot_of_;
    }
    return last_pass_->jobs;
  }

  [[nodiscard]] Routing routing(bool wide) const {
    Routing routing{.slots = static_cast<std::uint8_t>(slots_.size()), .wide = wide};
    std::array<std::uint16_t, kMaxSlots> last_writer{};  // as a bit
    std::size_t source = 0;
    for (std::size_t assignment = 0; assignment < targets_.size(); ++assignment) {
      for (int left = request_.source_counts[assignment]; left > 0; --left, ++source) {
        const int slot = routing.sources[source] = slot_of_[sources_[source]];
        if (last_writer[slot] == 0) routing.loaded |= 1 << slot;
        routing.read_again |= last_writer[slot];
      }
      routing.targets[assignment] = slot_of_[targets_[assignment]];
      last_writer[routing.targets[assignment]] = 1 << assignment;
    }
    return routing;
  }

  AssignPass& pass_for(const Routing& routing) {
    const auto pass = std::ranges::find(plan_.passes, routing, &AssignPass::routing);
    if (pass != plan_.passes.end()) return *pass;
    plan_.passes.push_back({routing, {routing.slots, routing.wide ? kTileLog2<double> : kTileLog2<float>}});
    if (plan_.passes.size() == 1) plan_.passes[0].jobs.reserve(members_);
    return plan_.passes.back();
  }

  void add_numbers() {
    for (std::size_t place = 0; place < request_.scalars.size() && members_ > 0; ++place) {
      const Scalar& scalar = request_.scalars[place];
      if (!scalar.in_memory) continue;
      const TensorView view{scalar.address, scalar.dtype, {}, scalar.device};
      numbers_.push_back({Operand(view), "scalar " + std::to_string(place)});
      check_view(view, plan_.device, {numbers_.back().name});
    }
    if (request_.flag)
      numbers_.push_back({Operand(checked_view_of(*request_.flag, plan_.device)), "the flag", true});
    for (const Argument& number : numbers_) {
      accesses_.push_back({footprint_of(number.operand[0]), &number, 0, number.written});
    }
  }

  // Sweeps the addresses upwards. Reads may overlap each other, so they are held only against writes.
  void check_overlaps() {
    const auto address = [](const Access& access) { return access.bytes.begin; };
    if (!std::ranges::is_sorted(accesses_, {}, address)) std::ranges::sort(accesses_, {}, address);
    std::vector<const Access*> reads;
    std::vector<const Access*> writes;
    const auto hold_against = [](const Access& access, std::vector<const Access*>& open) {
      std::erase_if(open, [&](const Access* other) { return other->bytes.end <= access.bytes.begin; });
      for (const Access* other : open)
        access.written ? check_apart(access, *other) : check_apart(*other, access);
    };
    for (const Access& access : accesses_) {
      hold_against(access, writes);
      if (access.written) hold_against(access, reads);
      (access.written ? writes : reads).push_back(&access);
    }
  }

  static void check_apart(const Access& write, const Access& other) {
    if (!may_overlap(write.argument->operand[write.member], other.argument->operand[other.member])) return;
    refuse({name_of(*write.argument, write.member)},
           formatted("it is written and overlaps {}, so the result would depend on the order of the elements",
                     name_of(*other.argument, other.member)));
  }

  const AssignRequest& request_;
  std::vector<Argument> tensors_;
  std::vector<Argument> numbers_;
  std::vector<int> targets_;  // places in tensors_
  std::vector<int> sources_;
  std::size_t members_ = 0;
  std::vector<Access> accesses_;
  AssignPlan plan_;
  AssignPass* last_pass_ = nullptr;
  std::vector<std::uint8_t> last_slot_of_;

  // Of the member in hand.
  std::vector<TensorView> slots_;
  std::vector<std::uint8_t> slot_of_;
};

}  // namespace

AssignPlan plan_assignments(const AssignRequest& request, bool can_launch) {
  AssignPlan plan = Planner(request).plan();
  if (plan.device.is_cuda() && !can_launch) {
    refuse({"the assignments"}, "their tensors lie on a GPU, so nvcc must compile the call to evaluate()");
  }
  return plan;
}

TensorView checked_view_of(const Flag& flag, Device device) {
  const TensorView view{flag.address, DType::float32, {}, flag.device};
  if (flag.address == nullptr) refuse({"the flag"}, "it has no address");
  check_view(view, device, {"the flag"});
  return view;
}

}  // namespace monitor::kernels
