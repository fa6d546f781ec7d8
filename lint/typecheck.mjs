// Runs the checks of `tsc --checkJs` with tsconfig.json, and leaves out the errors that lie in exempt files.
// The tsc command can't do that: it reports on every file that a checked file imports.

import ts from "typescript";

import exempt from "./exempt.json" with { type: "json" };

/** @param {readonly ts.Diagnostic[]} errors */
function report(errors) {
  const { getCurrentDirectory, newLine } = ts.sys;
  const host = { getCurrentDirectory, getCanonicalFileName: String, getNewLine: () => newLine };
  ts.sys.write(ts.formatDiagnostics(errors, host));
  ts.sys.exit(errors.length ? 1 : 0);
}

const config = ts.getParsedCommandLineOfConfigFile("tsconfig.json", undefined, {
  ...ts.sys,
  onUnRecoverableConfigFileDiagnostic: (error) => report([error]),
});

if (config) {
  const program = ts.createProgram(config.fileNames, config.options);
  const skipped = new Set(exempt.map((path) => program.getSourceFile(path)));
  const checked = program.getSourceFiles().filter((file) => !skipped.has(file));
  report([
    ...config.errors,
    ...program.getOptionsDiagnostics(),
    ...program.getGlobalDiagnostics(),
    ...checked.flatMap((file) => [...program.getSyntacticDiagnostics(file), ...program.getSemanticDiagnostics(file)]),
  ]);
}
