import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

import exempt from "./lint/exempt.json" with { type: "json" };

const RUN_BY_NODE = ["tests/**", "lint/**", "eslint.config.mjs"];

export default defineConfig(
  globalIgnores([...exempt, ".venv", ".cache", "dist"]),
  js.configs.recommended,
  {
    linterOptions: { reportUnusedDisableDirectives: "error" },
    rules: {
      eqeqeq: ["error", "always", { null: "ignore" }],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-new-func": "error",
      "no-var": "error",
      "prefer-const": "error",
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({
          property,
          message: "Users' text must stay text, so build elements with el() from dom.js.",
        })),
      ],
    },
  },
  { ignores: RUN_BY_NODE, languageOptions: { globals: globals.browser } },
  { files: RUN_BY_NODE, languageOptions: { globals: globals.node } },
);
