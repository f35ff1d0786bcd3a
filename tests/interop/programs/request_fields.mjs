// Lists the fields that an official SDK's types allow in a request: node request_fields.mjs FILE:TYPE…
// Each line is JSON: the type, the keys that lead to the field, its documentation, and a request that sets it.
import ts from "typescript";

const roots = process.argv.slice(2).map((word) => word.split(":"));
const program = ts.createProgram([...new Set(roots.map(([file]) => file))], { strict: true, skipLibCheck: true });
const checker = program.getTypeChecker();
const variants = (type) => (type.isUnion() ? type.types : [type]).filter((one) => !(one.flags & ts.TypeFlags.Nullable));
const typeOf = (symbol) => checker.getTypeOfSymbol(symbol);

function sample(type) {
  if (checker.isArrayType(type)) return [sample(variants(checker.getTypeArguments(type)[0])[0])];
  if (type.flags & ts.TypeFlags.BooleanLike) return true;
  if (type.flags & ts.TypeFlags.NumberLike) return 1;
  if (type.isStringLiteral()) return type.value;
  return type.flags & ts.TypeFlags.Object ? {} : "https://stranger.test/";
}

// `wrap` puts a value in its place in a whole request.
function walk(root, declared, keys, wrap, seen) {
  for (const type of variants(declared)) {
    if (checker.isArrayType(type)) {
      walk(root, checker.getTypeArguments(type)[0], keys, (value) => wrap([value]), seen);
    } else if (type.flags & ts.TypeFlags.Object && !seen.includes(type)) {
      const tag = type.getProperty("type") && variants(typeOf(type.getProperty("type")))[0];
      const base = tag?.isStringLiteral() ? { type: tag.value } : {};
      for (const field of type.getProperties()) {
        const put = (value) => wrap({ ...base, [field.name]: value });
        const [first] = variants(typeOf(field));
        if (!first || first.getCallSignatures().length > 0) continue;
        const doc = ts.displayPartsToString(field.getDocumentationComment(checker));
        console.log(JSON.stringify({ root, keys: [...keys, field.name], doc, request: put(sample(first)) }));
        walk(root, typeOf(field), [...keys, field.name], put, [...seen, type]);
      }
    }
  }
}

for (const [file, name] of roots) {
  const exported = checker.getExportsOfModule(checker.getSymbolAtLocation(program.getSourceFile(file)));
  const symbol = exported.find((one) => one.name === name);
  if (!symbol) throw new Error(`${file} has no type ${name}`);
  walk(name, checker.getDeclaredTypeOfSymbol(symbol), [], (value) => value, []);
}
