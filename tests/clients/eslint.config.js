// Paths are relative to the repository's root, where `.ci/run` starts ESLint.
import js from "@eslint/js";
import globals from "globals";

export default [
  { ignores: ["target/"] },
  js.configs.recommended,
  {
    // Scripts that drive a browser hold code for its pages too.
    languageOptions: { globals: globals.browser },
    rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" },
  },
  { ignores: ["src/**"], languageOptions: { globals: globals.nodeBuiltin } },
];
