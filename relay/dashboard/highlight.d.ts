/** What we use of highlight.js. Its own types would replace Deno's globals with a browser's. */
declare const hljs: {
  getLanguage(name: string): object | undefined;
  highlight(code: string, options: { language: string }): { value: string };
};
export default hljs;
