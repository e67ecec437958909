#include <algorithm>

#include "interpreter/language/pattern.h"

namespace rewrite {
namespace {

using Kind = Term::Kind;

constexpr size_t max_terms = 500;

const Operator* operator_named(std::string_view full) {
  const size_t dot = full.rfind('.');
  if (dot == std::string_view::npos) return Operator::get(full);
  const std::string_view domain = full.substr(0, dot);
  return Operator::get(full.substr(dot + 1), domain == "cuda" ? fused_domain : domain);
}

class Parser {
 public:
  Parser(const Span& source, const Definitions& definitions)
      : tokens_(source), definitions_(definitions) {}

  Pattern lines() {
    Pattern pattern;
    do {
      Line& line = pattern.emplace_back();
      do {
        line.outputs.push_back(output());
      } while (tokens_.accept(","));
      if (tokens_.at("(") || tokens_.at("<")) {
        throw PackError(line.outputs[0].span, "syntax",
                        "a line starts with its outputs, as in y = Relu(x)");
      }
      tokens_.expect("=");
      line.term = choice();
    } while (!tokens_.at_end());
    return pattern;
  }

 private:
  Term finish(Term term) {
    term.span = term.span.to(tokens_.previous().span);
    if (++terms_ > max_terms)
      throw PackError(term.span, "limit", "this pattern has more terms than the limit of 500");
    return term;
  }

  /// A name with whatever follows it: `x`, `x?`, `xs...`, `_`.
  Term variable(Term term, bool known) {
    const bool wild = term.name.view() == "_";
    if (tokens_.accept("...")) {
      term.kind = known ? Kind::unread : Kind::tensors;
    } else {
      term.optional = tokens_.accept("?");
      term.kind = known ? Kind::known : Kind::tensor;
      if (wild) term.kind = Kind::anything;
    }
    return finish(std::move(term));
  }

  Term output() {
    Term term{.span = tokens_.peek().span};
    const bool known = tokens_.accept("@");
    term.name = tokens_.expect_name("the name of an output").span;
    if (known && !tokens_.at("...")) tokens_.fail("\"...\"");
    return variable(std::move(term), known);
  }

  Term choice() {
    const TokenStream::Nesting nesting(tokens_);
    Term first = primary();
    if (!tokens_.at("|")) return first;
    Term all{.kind = Kind::choice, .span = first.span};
    all.operands.push_back(std::move(first));
    while (tokens_.accept("|")) all.operands.push_back(primary());
    return finish(std::move(all));
  }

  Term literal() {
    Term term{.kind = Kind::literal, .span = tokens_.peek().span};
    term.approximate = tokens_.accept("~");
    if (tokens_.at("[") && tokens_.peek(1).text() == "@") {
      throw PackError(
          tokens_.peek(1).span, "syntax",
          "a list in a pattern holds only constants; build this one with let, and write @name");
    }
    term.literal = constant_value(parse_operand(tokens_), definitions_);
    return finish(std::move(term));
  }

  Term primary() {
    const Token& token = tokens_.peek();
    Term term{.span = token.span};
    if (tokens_.accept("(")) {
      term = choice();
      tokens_.expect(")");
      return term;
    }
    if (token.text() == "\"\"" || token.text() == "''") {
      tokens_.take();
      return finish(std::move(term));
    }
    const bool known = tokens_.accept("@");
    const bool is_word_literal = tokens_.at("true") || tokens_.at("false") || tokens_.at("inf");
    if (!known && (token.kind != Token::Kind::name || is_word_literal)) {
      if (token.kind == Token::Kind::end ||
          (token.kind == Token::Kind::symbol && !tokens_.at("~") && !tokens_.at("-") &&
           !tokens_.at("["))) {
        tokens_.fail("a name, a number or an operator");
      }
      return literal();
    }
    term.name = tokens_.expect_name("a name").span;
    if (!tokens_.at("(") && !tokens_.at("<")) return variable(std::move(term), known);
    term.kind = Kind::call;
    if (!known) term.op = operator_named(term.name.view());
    if (tokens_.accept("<")) attributes(term);
    tokens_.expect("(");
    while (!tokens_.at(")")) {
      term.operands.push_back(choice());
      if (!tokens_.accept(",")) break;
    }
    if (tokens_.at("=")) tokens_.fail("\")\" (attributes go first, as in Elu<alpha=@a>(x))");
    if (tokens_.at("+") || tokens_.at("-") || tokens_.at("*") || tokens_.at("/"))
      tokens_.fail("\")\" (arithmetic is written as operators, as in Add(a, b))");
    tokens_.expect(")");
    // ONNX text may also put the attributes after the inputs.
    if (term.attributes.empty() && !term.has_rest() && tokens_.accept("<")) attributes(term);
    return finish(std::move(term));
  }

  Term attribute_value() {
    Term term{.span = tokens_.peek().span};
    const bool known = tokens_.accept("@");
    if (known || tokens_.at("_")) {
      term.name = tokens_.expect_name("a name").span;
      return variable(std::move(term), known);
    }
    const Token& token = tokens_.peek();
    const bool is_word = token.kind == Token::Kind::name && !definitions_.contains(token.text()) &&
                         !element_type_named(token.text()) && !tokens_.at("true") &&
                         !tokens_.at("false") && !tokens_.at("inf");
    if (!is_word) return literal();
    // A bare word is a string, as in mode=edge. Checking refuses it where none is wanted.
    term.kind = Kind::literal;
    term.name = tokens_.take().span;
    term.literal = std::string(token.text());
    return finish(std::move(term));
  }

  void attributes(Term& call) {
    while (!tokens_.at(">")) {
      if (tokens_.accept("...")) {
        if (call.has_rest())
          throw PackError(tokens_.previous().span, "syntax", "a call has only one ...rest");
        call.rest = tokens_.expect_name("a name for the other attributes").span;
      } else {
        const Span name = tokens_.expect_name("the name of an attribute").span;
        if (call.attribute(name.view()))
          throw PackError(name, "syntax",
                          "attribute " + std::string(name.view()) + " is given twice");
        tokens_.expect("=");
        call.attributes.push_back({name, attribute_value()});
      }
      if (!tokens_.accept(",")) break;
    }
    tokens_.expect(">");
  }

  TokenStream tokens_;
  const Definitions& definitions_;
  size_t terms_ = 0;
};

}  // namespace

const AttributeTerm* Term::attribute(std::string_view attribute_name) const {
  const auto found = std::ranges::find(attributes, attribute_name,
                                       [](const AttributeTerm& each) { return each.name.view(); });
  return found == attributes.end() ? nullptr : &*found;
}

Pattern parse_pattern(const Span& source, const Definitions& definitions) {
  return Parser(source, definitions).lines();
}

}  // namespace rewrite
