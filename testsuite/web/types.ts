// The package's declarations are true of its code, and say what a caller needs. Only the type checker reads this.

import * as declared from "kiln-compiler";
import * as actual from "../../bindings/js/package/index.js";

actual satisfies typeof declared;

const kiln = await declared.load();
kiln.compile("").code satisfies string;
kiln.compile("", { emit: "ptx", arch: "sm_90" }).code satisfies string;
kiln.compile("", { emit: "spirv" }).code satisfies Uint8Array;
// @ts-expect-error SPIR-V is no text.
kiln.compile("", { emit: "spirv" }).code satisfies string;
// @ts-expect-error There is no such output.
kiln.compile("", { emit: "hlsl" });
// @ts-expect-error There is no such setting.
kiln.compile("", { optimise: 0 });

const { resources, print_sites } = kiln.compile({ name: "a.wgsl", content: "" }).reflection;
if (resources[0].type.kind === "struct") resources[0].type.members[0].offset satisfies number;
declared.decodePrints(new ArrayBuffer(16), print_sites).lines[0].text satisfies string;
