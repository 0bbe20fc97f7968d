#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include "onnxhl/kernels/conv/winograd/transforms.hpp"
#include "onnxhl/kernels/window/window_kernel.hpp"

namespace onnxhl::kernels {

/// The tiles that cover a batch of outputs, numbered in row-major order. With `shortens_edge_tiles`, the last tile
/// along an axis uses only n + 2 points for its n outputs, which saves a fifth of the work at 13x13.
struct TileGrid {
  struct Position {
    Index image;
    Index y;
    Index x;
  };

  TileGrid(const WindowGeometry& shape, Index full_point_count, bool shortens_edge_tiles)
      : height(shape.row_count()),
        width(shape.window[1].output),
        tiles_per_row(divide_up(width, winograd_tile_extent)),
        tiles_per_image(tiles_per_row * divide_up(height, winograd_tile_extent)),
        tile_count(shape.batch_size * tiles_per_image),
        point_count(full_point_count),
        bottom_point_count(shortens_edge_tiles ? (height - 1) % winograd_tile_extent + 3 : point_count),
        right_point_count(shortens_edge_tiles ? (width - 1) % winograd_tile_extent + 3 : point_count) {}

  Position get_position(Index tile) const {
    return {tile / tiles_per_image, tile % tiles_per_image / tiles_per_row * winograd_tile_extent,
            tile % tiles_per_row * winograd_tile_extent};
  }
  Index get_vertical_point_count(const Position& position) const {
    return position.y + winograd_tile_extent > height ? bottom_point_count : point_count;
  }
  Index get_horizontal_point_count(const Position& position) const {
    return position.x + winograd_tile_extent > width ? right_point_count : point_count;
  }

  /// Calls `visit` with each run of horizontally adjacent `tiles` that use the same points, and its first position.
  template <class Visit>
  void for_each_run(IndexRange tiles, const Visit& visit) const {
    while (tiles.begin < tiles.end) {
      const Position position = get_position(tiles.begin);
      const Index run_length =
          tiles_per_row - position.x / winograd_tile_extent - (right_point_count < point_count ? 1 : 0);
      const Index end = std::min(tiles.begin + std::max<Index>(run_length, 1), tiles.end);
      visit(IndexRange{std::exchange(tiles.begin, end), end}, position);
    }
  }

  Index height;
  Index width;
  Index tiles_per_row;
  Index tiles_per_image;
  Index tile_count;
  Index point_count;
  Index bottom_point_count;
  Index right_point_count;
};

/// Assigns each tile of a block a row of the matrix products, in the order: shortened at the right edge, full,
/// shortened at the bottom edge, and shortened at both. The tiles that need any one point are then consecutive.
class TileOrder {
 public:
  static constexpr Index max_tile_count = 72;

  TileOrder(const TileGrid& grid, IndexRange tiles) : grid_(&grid), tiles_(tiles) {
    const bool are_all_full = grid.bottom_point_count == grid.point_count && grid.right_point_count == grid.point_count;
    Kind kinds[max_tile_count];
    for (Index i = 0; i < tiles.size(); ++i) {
      kinds[i] = are_all_full ? full : classify_tile(grid.get_position(tiles.begin + i));
      for (int later_kind = kinds[i] + 1; later_kind <= corner + 1; ++later_kind) ++starts_[later_kind];
    }
    Index next_rows[] = {starts_[right], starts_[full], starts_[bottom], starts_[corner]};
    for (Index i = 0; i < tiles.size(); ++i) rows_[i] = next_rows[kinds[i]]++;
  }

  IndexRange tiles() const { return tiles_; }
  Index get_row_index(Index tile) const { return rows_[tile - tiles_.begin]; }

  /// Returns the rows that need the point with vertical index `p` and horizontal index `q`.
  IndexRange get_row_range(Index p, Index q) const {
    const bool is_used_at_bottom = p < grid_->bottom_point_count;
    const bool is_used_at_right = q < grid_->right_point_count;
    return {starts_[is_used_at_right ? right : full], starts_[!is_used_at_bottom ? bottom
                                                              : is_used_at_right ? corner + 1
                                                                                 : corner]};
  }

 private:
  enum Kind : std::uint8_t { right, full, bottom, corner };

  Kind classify_tile(const TileGrid::Position& position) const {
    const bool is_short_at_right = grid_->get_horizontal_point_count(position) < grid_->point_count;
    if (grid_->get_vertical_point_count(position) < grid_->point_count) return is_short_at_right ? corner : bottom;
    return is_short_at_right ? right : full;
  }

  const TileGrid* grid_;
  IndexRange tiles_;
  Index starts_[corner + 2] = {};
  Index rows_[max_tile_count];
};

}  // namespace onnxhl::kernels
