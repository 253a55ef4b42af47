#pragma once

#include <algorithm>
#include <span>

#include "engine/cpu/kernels/recurrent/recurrence.h"

namespace octavo::cpu::recurrent {

/// One row of the batch, which runs its own steps from `start` on.
struct Track {
  std::int64_t row = 0, start = 0;
};

/// Neighbouring tracks at one time, and the first of their consecutive positions.
struct Step {
  std::int64_t first = 0, count = 0, time = 0, position = 0;
};

/// The order of work for one batch, and what the forward pass leaves for the backward pass.
///
/// Rows that open with a run of one token from one state have equal states until their runs end. Only the
/// row with the longest run, the leader, takes the steps before its start; the others branch off from it.
///
/// With a mask nothing is shared, and masked steps are not run at all: a row's unmasked steps are packed to
/// the end, so that it starts late. `source_time` tells where each came from.
///
/// Positions number the (row, time) pairs in the order of work: the leader's prefix, then block after block.
struct Workspace {
  Workspace(const Recurrence& recurrence, BumpAllocator& memory);

  const Track& leader() const { return tracks.back(); }
  std::int64_t prefix_length() const { return r.masked ? 0 : leader().start; }
  /// Where in the input a track's step lies. For the step after its last, that is the length.
  std::int64_t source_time(const Track& track, std::int64_t time) const {
    return r.masked && time < r.length ? source_times[track.row * r.length + time] : time;
  }
  std::int64_t positions() const { return block_positions[r.blocks()]; }
  Step prefix_step(std::int64_t time) const { return {r.batch - 1, 1, time, time}; }

  template <class Visit>
  void for_each_step(std::int64_t block, const Visit& visit) const {
    const std::int64_t first = r.first_track(block), most = r.first_track(block + 1) - first;
    for (Step s{first, 0, tracks[first].start, block_positions[block]}; s.time < r.length; ++s.time) {
      while (s.count < most && tracks[first + s.count].start <= s.time) ++s.count;
      visit(s);
      s.position += s.count;
    }
  }

  template <class Visit>
  void for_each_step_backward(std::int64_t block, const Visit& visit) const {
    const std::int64_t first = r.first_track(block), most = r.first_track(block + 1) - first;
    for (Step s{first, most, r.length - 1, block_positions[block + 1]}; s.time >= tracks[first].start;
         --s.time) {
      while (tracks[first + s.count - 1].start > s.time) --s.count;
      s.position -= s.count;
      visit(s);
    }
  }

  const Recurrence& r;
  std::span<Track> tracks;        // by start, within each block at least
  std::int64_t* block_positions;  // where each block begins, and the last one ends
  std::int32_t* token_count;      // tokens number the distinct ids
  std::int32_t* token_at;         // for each position
  /// Each position's row of x, or each token's id: -1 or the vocabulary's size if it is out of range.
  std::int32_t* sources;
  std::int32_t* source_times;  // for each row and time, if there is a mask
  Rows saved;                  // for each position
};

/// Fills in all of a workspace but `saved`.
class BatchPlanner {
 public:
  BatchPlanner(const Recurrence& recurrence, BumpAllocator& memory);
  void plan(const Call& call, const Workspace& workspace) const;

 private:
  void find_shared_prefix(const Call& call, std::span<Track> tracks) const;
  void skip_masked_steps(const Call& call, const Workspace& workspace) const;
  /// Numbers the id if it is new.
  std::int32_t token_of(std::int32_t id, const Workspace& workspace) const;

  const Recurrence& r_;
  std::int64_t bucket_count_;
  std::int32_t* buckets_;  // a hash table of tokens
};

/// What the kernel multiplies: a row of x for each position, or a row of the table for each token.
InputRows input_rows(const Call& call, const Workspace& workspace);

/// The states of all tracks, or their cotangents, padded with zeros.
struct States {
  States(const Recurrence& recurrence, BumpAllocator& memory);

  /// Fills one track from a row of each input from `first_input` on.
  void read(const Call& call, int first_input, std::int64_t row, std::int64_t track) const;
  /// Where h (0) or c (1) lies.
  Rows state(int index) const { return all.from(0, index * r.padded_units); }

  const Recurrence& r;
  std::int64_t width;
  Rows all;
};

}  // namespace octavo::cpu::recurrent
