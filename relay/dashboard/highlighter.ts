// A module of its own, so that it can be loaded apart from the others and keep these types.
// @ts-types="./highlight.d.ts"
export { default as hljs } from "highlight.js/lib/common";
