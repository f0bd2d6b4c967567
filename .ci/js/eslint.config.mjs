import { createRequire } from "node:module";

/** @type {typeof import("@eslint/js")} */
const js = createRequire(new URL("../../target/js-tools/", import.meta.url))("@eslint/js");

// The page joins its scripts into one, so a name may be used in another file. tsc checks those names.
export default [
  js.configs.recommended,
  {
    languageOptions: { sourceType: "script" },
    rules: { "no-undef": "off", "no-unused-vars": ["error", { vars: "local" }], eqeqeq: "error" },
  },
];
