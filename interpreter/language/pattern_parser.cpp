#include <fmt/format.h>

#include <algorithm>

#include "interpreter/language/pattern.h"

namespace rewrite {
namespace {

constexpr size_t max_terms = 500;

/// What the parsers of a pattern and of the named patterns in it share.
struct Result {
  Side side;
  Expansions& expansions;
  Pattern lines;
  size_t terms = 0;
  /// How many alternatives are open around the current place.
  int choices = 0;
  /// It is a named pattern apart from any use.
  bool is_any_side = false;
};

class PatternParser {
 public:
  PatternParser(const Span& source, const Definitions& definitions, Result& result)
      : tokens_(source), definitions_(definitions), result_(result) {}

  void lines() {
    do {
      Line next = line();
      result_.lines.push_back(std::move(next));
    } while (!tokens_.at_end());
  }

  /// The value of a named pattern. Its other lines go before the one that uses it.
  Term body() {
    while (true) {
      Line next = at_outputs() ? line() : Line{.term = choice()};
      if (tokens_.at_end()) return std::move(next.term);
      if (next.outputs.empty())
        tokens_.fail("the end, as only the last line may go without a name");
      if (next.outputs.size() == 1 && must_nest()) {
        given_.insert_or_assign(next.outputs[0].name.view(), std::move(next.term));
      } else {
        result_.lines.push_back(std::move(next));
      }
    }
  }

 private:
  bool at_outputs() const {
    if (is_optional_call(1)) return false;
    return tokens_.at("\"\"") ||
           std::ranges::any_of(std::array{"=", ",", "?", "..."},
                               [&](const char* next) { return tokens_.peek(1).text() == next; });
  }

  bool is_optional_call(size_t ahead) const {
    const Token& next = tokens_.peek(ahead + 1);
    return tokens_.peek(ahead).text() == "?" && !next.starts_line &&
           (next.text() == "(" || next.text() == "<");
  }

  /// How far ahead the bracket is that closes the one which is `ahead`.
  size_t closing(size_t ahead) const {
    for (int depth = 0; tokens_.peek(ahead).kind != Token::Kind::end; ++ahead) {
      const std::string_view text = tokens_.peek(ahead).text();
      depth += int{text == "(" || text == "["} - int{text == ")" || text == "]"};
      if (depth == 0) break;
    }
    return ahead;
  }

  void put_arguments_in(Expression& expression) const {
    substitute(expression, [&](const Expression& name) -> std::optional<Expression> {
      const auto found = given_.find(name.word);
      if (found == given_.end()) return std::nullopt;
      const Term& term = found->second;
      if (term.kind == Term::Kind::literal)
        return Expression{.span = term.span, .literal = term.literal};
      if (term.kind == Term::Kind::known && term.computed) return term.computed;
      if (term.kind != Term::Kind::tensor && term.kind != Term::Kind::known &&
          term.kind != Term::Kind::tensors)
        throw PackError(term.span, "syntax",
                        "the pattern reads this in an expression, so give it a line and a name");
      return Expression{
          .kind = Expression::Kind::name, .span = term.name, .word = term.name.view()};
    });
  }

  /// What follows an `@`: a name, or an expression in brackets.
  void name_or_expression(Term& term, bool known) {
    if (!known || !tokens_.at("(")) {
      term.name = tokens_.expect_name(known ? "a name or (expression) after @" : "a name").span;
      return;
    }
    if (result_.side == Side::match && !result_.is_any_side)
      throw PackError(
          term.span, "syntax",
          "@(...) serves only in replace; in match, write @name and compare it in where");
    term.computed = parse_operand(tokens_);
    term.name = term.computed->span;
    put_arguments_in(*term.computed);
  }

  Term each() {
    Term term{.kind = Term::Kind::each, .span = tokens_.expect("[").span};
    if (result_.side == Side::match && !result_.is_any_side)
      throw PackError(term.span, "syntax",
                      "[... for ...] serves only in replace; in match, write xs...");
    ++result_.choices;
    term.operands.push_back(choice());
    --result_.choices;
    if (!tokens_.at("for")) tokens_.fail("\"for\", as in [Neg(x) for x in xs]...");
    term.computed = parse_loop(tokens_);
    put_arguments_in(term.computed->operands[0]);
    tokens_.expect("]");
    tokens_.expect("...");
    return finish(std::move(term));
  }

  /// In `match`, `Op?(x)` is `Op(x) | x`.
  Term with_or_without(Term call) {
    if (call.operands.empty() || call.operands[0].is_spread())
      throw PackError(call.name, "syntax",
                      "Op? stands for its first input where it is left out, so give it one");
    call.optional = result_.side == Side::replace;
    if (call.optional) return call;
    Term both{.kind = Term::Kind::choice, .span = call.span};
    Term bare = copy_of(call.operands[0]);
    both.operands = {std::move(call), std::move(bare)};
    return both;
  }

  /// A line of a replacement is always built, and an alternative only if it is taken.
  bool must_nest() const { return result_.side == Side::replace && result_.choices > 0; }

  Line line() {
    Line line;
    do {
      line.outputs.push_back(output());
    } while (tokens_.accept(","));
    if (tokens_.at("(") || tokens_.at("<")) {
      throw PackError(line.outputs[0].span, "syntax",
                      "a line starts with its outputs, as in y = Relu(x)");
    }
    tokens_.expect("=");
    line.term = choice();
    return line;
  }

  /// What a parameter of the pattern that is being written out stands for, or null.
  const Term* given(const Span& name) const {
    const auto found = given_.find(name.view());
    return found == given_.end() ? nullptr : &found->second;
  }

  /// An argument that is read twice must be one tensor both times, so it gets a line.
  void pass(const Span& parameter, Term argument) {
    std::vector<Span> reads;
    for (size_t ahead = 0; tokens_.peek(ahead).kind != Token::Kind::end; ++ahead) {
      const Token& token = tokens_.peek(ahead);
      if (token.text() == parameter.view() && tokens_.peek(ahead + 1).text() != "=")
        reads.push_back(token.span);
    }
    const bool is_data = parameter.text->value[parameter.begin - 1] != '@';
    const bool is_compound = argument.kind == Term::Kind::call ||
                             argument.kind == Term::Kind::choice ||
                             argument.kind == Term::Kind::anything;
    if (reads.size() < 2 || !is_data || !is_compound || must_nest()) {
      given_.emplace(parameter.view(), std::move(argument));
      return;
    }
    result_.lines.push_back({{Term{.kind = Term::Kind::tensor, .span = reads[0], .name = reads[0]}},
                             std::move(argument)});
  }

  Term use(const Macro& pattern, const Span& name) {
    std::vector<Term> arguments;
    tokens_.expect("(");
    while (!tokens_.at(")")) {
      const Span* parameter = arguments.size() < pattern.parameters.size()
                                  ? &pattern.parameters[arguments.size()]
                                  : nullptr;
      const bool is_value = parameter && parameter->text->value[parameter->begin - 1] == '@' &&
                            names_value(tokens_.peek()) && !given(tokens_.peek().span);
      arguments.push_back(is_value ? literal() : choice());
      if (!tokens_.accept(",")) break;
    }
    tokens_.expect(")");
    const Text& text = pattern.instantiate(name, arguments.size(), result_.expansions);
    PatternParser inner(Span::of(text), *pattern.definitions, result_);
    for (size_t i = 0; i < arguments.size(); ++i)
      inner.pass(pattern.parameters[i], std::move(arguments[i]));
    return inner.body();
  }

  /// A copy of an argument, which counts toward the limit.
  Term copy_of(const Term& argument) {
    for_each_term(argument, [&](const Term& each) { count(each); });
    return argument;
  }

  void count(const Term& term) {
    if (++result_.terms > max_terms)
      throw PackError(term.span, "limit", "this pattern has more terms than the limit of 500");
  }

  bool names_value(const Token& token) const {
    const std::string_view word = token.text();
    return token.kind == Token::Kind::name &&
           (definitions_.values.contains(word) || element_type_named(word) || word == "true" ||
            word == "false" || word == "inf");
  }

  Term finish(Term term) {
    term.span = term.span.to(tokens_.previous().span);
    count(term);
    return term;
  }

  /// A name with whatever follows it: `x`, `x?`, `xs...`, `_`.
  Term variable(Term term, bool known) {
    if (const Term* argument = given(term.name)) {
      Term copy = copy_of(*argument);
      if (!tokens_.accept("...") && tokens_.accept("?")) copy.optional = true;
      return copy;
    }
    const bool wild = term.name.view() == "_";
    if (tokens_.accept("...")) {
      term.kind = known ? Term::Kind::unread : Term::Kind::tensors;
    } else {
      term.optional = tokens_.accept("?");
      term.kind = known ? Term::Kind::known : Term::Kind::tensor;
      if (wild) term.kind = Term::Kind::anything;
    }
    return finish(std::move(term));
  }

  Term output() {
    Term term{.span = tokens_.peek().span};
    if (tokens_.peek().text() == "\"\"" || tokens_.peek().text() == "''") {
      term.name = tokens_.take().span;
      return finish(std::move(term));
    }
    const bool known = tokens_.accept("@");
    if (!known && tokens_.peek().kind != Token::Kind::name)
      tokens_.fail("the name of an output, as in y = Relu(x)");
    name_or_expression(term, known);
    if (!known && given(term.name))
      throw PackError(term.name, "defined-twice",
                      fmt::format("{} is a parameter", term.name.view()));
    if (known && !tokens_.at("...")) tokens_.fail("\"...\"");
    return variable(std::move(term), known);
  }

  Term choice() {
    const TokenStream::Nesting nesting(tokens_);
    if (!has_alternatives()) return primary();
    Term all{.kind = Term::Kind::choice, .span = tokens_.peek().span};
    if (result_.side == Side::replace && all.span.text->used_in)
      throw PackError(all.span, "syntax", "a pattern with alternatives serves only in match");
    ++result_.choices;
    do {
      all.operands.push_back(primary());
    } while (tokens_.accept("|"));
    --result_.choices;
    return finish(std::move(all));
  }

  /// Whether a `|` follows the term that starts here.
  bool has_alternatives() const {
    int depth = 0;
    for (size_t ahead = 0; tokens_.peek(ahead).kind != Token::Kind::end; ++ahead) {
      const Token& token = tokens_.peek(ahead);
      const char symbol = token.kind == Token::Kind::symbol ? token.text()[0] : ' ';
      // An expression may compare with these.
      if (symbol == '(' || symbol == '[') {
        ahead = closing(ahead);
        continue;
      }
      if (depth == 0 && (symbol == '|' || symbol == ',' || symbol == '=')) return symbol == '|';
      depth += symbol == '<';
      depth -= symbol == ')' || symbol == ']' || symbol == '>';
      if (depth < 0) break;
    }
    return false;
  }

  Term literal() {
    Term term{.kind = Term::Kind::literal, .span = tokens_.peek().span};
    term.approximate = tokens_.accept("~");
    if (tokens_.at("[") && (tokens_.peek(1).text() == "@" || tokens_.peek(1).text() == "shape")) {
      throw PackError(tokens_.peek(1).span, "syntax",
                      "a list in a pattern holds only constants; in replace, write @([a, b]) with "
                      "bare names");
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
    if (tokens_.at("[") && tokens_.peek(closing(0) + 1).text() == "...") return each();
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
    name_or_expression(term, known);
    const bool is_optional = is_optional_call(0) && tokens_.accept("?");
    if (!tokens_.at("(") && !tokens_.at("<")) return variable(std::move(term), known);
    if (const auto named = definitions_.patterns.find(term.name.view());
        !known && named != definitions_.patterns.end()) {
      if (is_optional)
        throw PackError(term.name, "syntax",
                        fmt::format("only an operator takes ?; write {}(x) | x", term.name.view()));
      return use(named->second, term.name);
    }
    term.kind = Term::Kind::call;
    const Term* op = known ? given(term.name) : nullptr;
    if (op && !op->name.text)
      throw PackError(op->span, "type-mismatch", "an operator or an @name is needed here");
    if (op) term.name = op->name, term.computed = op->computed;
    if (!known || (op && op->kind == Term::Kind::tensor))
      term.op = operator_named(term.name.view());
    if (tokens_.accept("<")) attributes(term);
    tokens_.expect("(");
    while (!tokens_.at(")")) {
      term.operands.push_back(choice());
      if (!tokens_.accept(",")) break;
    }
    if (tokens_.at("=")) tokens_.fail("\")\" (attributes go first, as in Elu<alpha=@a>(x))");
    if (tokens_.at("+") || tokens_.at("-") || tokens_.at("*") || tokens_.at("/"))
      tokens_.fail("\")\" (write Add(a, b) for tensors, and @(a + b) for numbers)");
    if (tokens_.at("for")) tokens_.fail("\")\" (write Concat([Neg(x) for x in xs]...))");
    tokens_.expect(")");
    // ONNX text may also put the attributes after the inputs.
    if (term.attributes.empty() && !term.has_rest() && tokens_.accept("<")) attributes(term);
    if (tokens_.at("?"))
      throw PackError(tokens_.peek().span, "syntax",
                      "the ? goes behind the operator's name, as in Cast?<to=@t>(x)");
    return is_optional ? with_or_without(finish(std::move(term))) : finish(std::move(term));
  }

  Term attribute_value() {
    Term term{.span = tokens_.peek().span};
    const bool known = tokens_.accept("@");
    if (known || tokens_.at("_")) {
      name_or_expression(term, known);
      term = variable(std::move(term), known);
    } else if (tokens_.peek().kind != Token::Kind::name ||
               (names_value(tokens_.peek()) && !given(term.span))) {
      return literal();
    } else {
      term.name = tokens_.take().span;
      term = variable(std::move(term), false);
    }
    if (term.kind == Term::Kind::tensor) {
      // A bare word is a string, as in mode=edge. Checking refuses it where none is wanted.
      term.kind = Term::Kind::literal;
      term.literal = std::string(term.name.view());
    }
    if (term.kind == Term::Kind::call || term.kind == Term::Kind::choice ||
        term.kind == Term::Kind::tensors)
      throw PackError(term.span, "type-mismatch", "an attribute takes a value, an @name or _");
    return term;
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
    if (!tokens_.accept(">"))
      tokens_.fail("\",\" or \">\" (in replace, a computed value is written as in axis=@(n - 1))");
  }

  TokenStream tokens_;
  const Definitions& definitions_;
  Result& result_;
  std::map<std::string_view, Term> given_;
};

}  // namespace

const AttributeTerm* Term::attribute(std::string_view attribute_name) const {
  const auto found = std::ranges::find(attributes, attribute_name,
                                       [](const AttributeTerm& each) { return each.name.view(); });
  return found == attributes.end() ? nullptr : &*found;
}

const Operator* operator_named(std::string_view full) {
  const size_t dot = full.rfind('.');
  if (dot == std::string_view::npos) return Operator::get(full);
  const std::string_view domain = full.substr(0, dot);
  return Operator::get(full.substr(dot + 1), domain == "cuda" ? fused_domain : domain);
}

Pattern parse_pattern(const Span& source, Side side, const Definitions& definitions,
                      Expansions& expansions) {
  Result result{side, expansions};
  PatternParser(source, definitions, result).lines();
  return std::move(result.lines);
}

Pattern parse_pattern_body(const Macro& pattern, Expansions& expansions) {
  Result result{.side = Side::match, .expansions = expansions, .is_any_side = true};
  const Text& text = pattern.instantiate(pattern.name, pattern.parameters.size(), expansions);
  Term value = PatternParser(Span::of(text), *pattern.definitions, result).body();
  result.lines.push_back({{}, std::move(value)});
  return std::move(result.lines);
}

}  // namespace rewrite
