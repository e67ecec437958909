#include "src/lint/proof/symbolic.h"

#include <algorithm>

namespace rewrite::proof {

TypeSet only(ElementType type) {
  TypeSet set;
  set.insert(type);
  return set;
}

TypeSet types_where(bool (*test)(ElementType)) {
  TypeSet set;
  for (const ElementType type : TypeSet::all().members()) {
    if (test(type)) set.insert(type);
  }
  return set;
}

void TypeVariable::narrow(TypeSet types) {
  if ((root().types_ = root().types_ & types) == TypeSet()) throw DeadEnd{};
}

void TypeVariable::unite(TypeVariable& other) {
  narrow(other.types());
  if (&other.root() != &root()) other.root().parent_ = &root();
}

int TypeVariable::token() {
  const ElementType sole = types().sole();
  return sole == ElementType::unknown ? -1 - root().id_ : static_cast<int>(sole);
}

Sym Sym::list(std::vector<Sym> items, Expr valid) {
  return {.kind = Kind::list,
          .valid = valid,
          .items = std::make_shared<const std::vector<Sym>>(std::move(items))};
}

Sym Sym::integers(const Exprs& terms) {
  std::vector<Sym> items;
  for (const Expr& term : terms) items.push_back(integer(term));
  return list(std::move(items));
}

Sym Sym::single() const {
  return items && items->size() == 1 ? items->front().only_if(valid) : *this;
}

Expr Sym::wholly_valid() const {
  Expr all = valid;
  for (size_t i = 0; items && i < items->size(); ++i) all = all && (*items)[i].wholly_valid();
  return all;
}

Sym Sym::as_valid() const {
  std::vector<Sym> parts;
  for (size_t i = 0; items && i < items->size(); ++i) parts.push_back((*items)[i].as_valid());
  Sym copy = items ? list(std::move(parts)) : *this;
  copy.valid = true;
  return copy;
}

Sym Sym::only_if(const Expr& condition) const {
  Sym copy = *this;
  copy.valid = valid && condition;
  return copy;
}

TypeVariable& World::new_type(TypeSet types) {
  return types_.emplace_back(types, static_cast<int>(types_.size()));
}

bool World::is_among(TypeVariable& type, TypeSet types) {
  if (types.includes(type.types())) return true;
  if ((types & type.types()) == TypeSet()) return false;
  if (path.fork(2) == 0) return type.narrow(types), true;
  TypeSet others;
  for (const ElementType each : type.types().members()) {
    if (!types.contains(each)) others.insert(each);
  }
  type.narrow(others);
  return false;
}

ElementType World::settle(TypeVariable& type) {
  if (const ElementType sole = type.types().sole(); sole != ElementType::unknown) return sole;
  const TypeSet plain = types_where(is_plain);
  has_bounded_types |= !plain.includes(type.types());
  const std::vector<ElementType> members = (type.types() & plain).members();
  const ElementType chosen = members[path.fork(members.size())];
  type.narrow(only(chosen));
  return chosen;
}

bool World::are_equal(TypeVariable& a, TypeVariable& b) {
  if (a.token() == b.token()) return true;
  if ((a.types() & b.types()) == TypeSet()) return false;
  if (a.token() >= 0 || b.token() >= 0)
    return a.token() >= 0 ? is_among(b, a.types()) : is_among(a, b.types());
  // That they differ is not noted, which leaves more cases than there are.
  return path.fork(2) == 0 && (a.unite(b), true);
}

Sym World::text(const std::string& letters) {
  if (std::ranges::count(texts_, letters) == 0) texts_.push_back(letters);
  return {Sym::Kind::text, std::ranges::find(texts_, letters) - texts_.begin()};
}

const std::string* World::letters_of(const Expr& term) const {
  const int64_t code = term.number().value_or(-1);
  return code >= 0 && code < std::ssize(texts_) ? &texts_[code] : nullptr;
}

Array& World::new_array(TypeVariable& type, Exprs dims, std::function<Sym(const Index&)> element) {
  const Expr rank = dims.size();
  return arrays_.emplace_back(Array{&type, rank, std::move(dims), std::move(element)});
}

}  // namespace rewrite::proof
