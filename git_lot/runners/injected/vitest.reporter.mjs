// Vitest imports a reporter through Vite. The class is made by vitest.hook.cjs, which that can't load.
export default globalThis[Symbol.for("git-lot.reporter")];
