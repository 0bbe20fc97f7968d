#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <mutex>
#include <span>

#include "onnxhl/core/string_bytes.hpp"
#include "onnxhl/core/value.hpp"

namespace onnxhl::detail {

/// A sequence stored as a persistent AVL tree. An edit copies one path and shares all other nodes, so a Loop of n edits
/// takes O(n log n) time even if earlier versions are still referenced. Indices must be in range.
class SequenceTree final : public SequenceStore {
  struct Node;
  using NodePointer = std::shared_ptr<const Node>;
  using Item = std::shared_ptr<const Tensor>;

 public:
  SequenceTree(DType element_type, NodePointer root)
      : SequenceStore(element_type, size(root)), root_(std::move(root)) {}

  static std::shared_ptr<const SequenceTree> insert_element(const SequenceStore& source, Index index,
                                                            const Tensor& tensor) {
    return std::make_shared<SequenceTree>(tensor.dtype(),
                                          insert_item(get_root(source), index, std::make_shared<const Tensor>(tensor)));
  }
  static std::shared_ptr<const SequenceTree> erase_element(const SequenceStore& source, Index index) {
    return std::make_shared<SequenceTree>(source.dtype(), erase_item(get_root(source), index));
  }

  /// Returns the total size of all elements in bytes.
  Index bytes() const { return root_ ? root_->bytes : 0; }

  const Tensor& at(Index index) const override { return *get_item(*root_, index); }
  const SequenceTree* as_tree() const override { return this; }
  const Sequence& get_sequence() const override {
    std::call_once(flatten_flag_, [this] {
      Sequence sequence{dtype()};
      sequence.tensors.reserve(static_cast<std::size_t>(length()));
      append_elements(root_, sequence);
      flattened_ = std::move(sequence);
    });
    return flattened_;
  }

 private:
  struct Node {
    std::array<NodePointer, 2> children;
    Item item;
    Index size;
    Index bytes;
    Index height;
  };

  static Index size(const NodePointer& node) { return node ? node->size : 0; }
  static Index height(const NodePointer& node) { return node ? node->height : 0; }

  /// Creates a node with `first_child` on `side` (0 is left, 1 is right) and `second_child` on the other side.
  [[gnu::noinline]] static NodePointer make_node(std::size_t side, NodePointer first_child, const Item& item,
                                                 NodePointer second_child) {
    Node node{{}, item, 1, item->bytes() + estimate_string_bytes(*item), 1};
    node.children[side] = std::move(first_child);
    node.children[1 - side] = std::move(second_child);
    for (const NodePointer& child : node.children) {
      if (!child) continue;
      node.size += child->size;
      node.bytes = check_size(node.bytes + child->bytes);
      node.height = std::max(node.height, child->height + 1);
    }
    return std::make_shared<const Node>(std::move(node));
  }

  /// Acts as `make_node`, but rotates the tree if the heights of the children differ by two.
  [[gnu::noinline]] static NodePointer make_balanced_node(std::size_t side, NodePointer first_child, const Item& item,
                                                          NodePointer second_child) {
    if (height(second_child) > height(first_child))
      return make_balanced_node(1 - side, std::move(second_child), item, std::move(first_child));
    if (height(first_child) <= height(second_child) + 1)
      return make_node(side, std::move(first_child), item, std::move(second_child));
    const NodePointer& outer = first_child->children[side];
    const NodePointer& inner = first_child->children[1 - side];
    if (height(outer) >= height(inner))
      return make_node(side, outer, first_child->item, make_node(side, inner, item, std::move(second_child)));
    return make_node(side, make_node(side, outer, first_child->item, inner->children[side]), inner->item,
                     make_node(side, inner->children[1 - side], item, std::move(second_child)));
  }

  static NodePointer insert_item(const NodePointer& node, Index index, const Item& item) {
    if (!node) return make_node(0, {}, item, {});
    const auto& [left, right] = node->children;
    if (index <= size(left)) return make_balanced_node(0, insert_item(left, index, item), node->item, right);
    return make_balanced_node(0, left, node->item, insert_item(right, index - size(left) - 1, item));
  }

  static NodePointer erase_item(const NodePointer& node, Index index) {
    const auto& [left, right] = node->children;
    if (index < size(left)) return make_balanced_node(0, erase_item(left, index), node->item, right);
    if (index > size(left)) return make_balanced_node(0, left, node->item, erase_item(right, index - size(left) - 1));
    return right ? make_balanced_node(0, left, get_item(*right, 0), erase_item(right, 0)) : left;
  }

  static const Item& get_item(const Node& node, Index index) {
    const Index left_size = size(node.children[0]);
    if (index == left_size) return node.item;
    return index < left_size ? get_item(*node.children[0], index) : get_item(*node.children[1], index - left_size - 1);
  }

  static NodePointer get_root(const SequenceStore& store) {
    return store.as_tree() != nullptr ? store.as_tree()->root_ : build_subtree(store.get_sequence().tensors);
  }

  [[gnu::noinline]] static NodePointer build_subtree(std::span<const Tensor> tensors) {
    if (tensors.empty()) return {};
    const std::size_t middle = tensors.size() / 2;
    return make_node(0, build_subtree(tensors.first(middle)), std::make_shared<const Tensor>(tensors[middle]),
                     build_subtree(tensors.subspan(middle + 1)));
  }

  static void append_elements(const NodePointer& node, Sequence& sequence) {
    if (!node) return;
    append_elements(node->children[0], sequence);
    sequence.tensors.push_back(*node->item);
    append_elements(node->children[1], sequence);
  }

  NodePointer root_;
  mutable std::once_flag flatten_flag_;
  mutable Sequence flattened_;
};

}  // namespace onnxhl::detail
