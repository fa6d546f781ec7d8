// Fills in variables with Grafana's own pattern, macros and formats.

import { formatRegistry, macros, VARIABLE_REGEX } from "./libraries.mjs";

const MACROS = {
  __data: macros.DataMacro,
  __field: macros.FieldMacro,
  __series: macros.SeriesMacro,
  __value: macros.ValueMacro,
};

export function interpolator(variables, [from, to]) {
  const known = { ...variables, __from: String(from), __to: String(to) };
  return (text, scopedVars, defaultFormat) =>
    text.replace(VARIABLE_REGEX, (match, bare, bracketed, bracketedFormat, braced, path, bracedFormat) => {
      const name = bare ?? bracketed ?? braced;
      if (name === "__url_time_range") return `from=${from}&to=${to}`;
      if (!(name in known || name in MACROS)) return match;
      const value = known[name] ?? new MACROS[name](name, null, match, scopedVars).getValue(path?.replace(/^\./, ""));
      const [format, ...args] = (bracketedFormat ?? bracedFormat ?? defaultFormat ?? "glob").split(":");
      const variable = { state: { name }, getValue: () => value };
      return formatRegistry.get(format).formatter(typeof value === "object" ? `${value ?? ""}` : value, args, variable);
    });
}
