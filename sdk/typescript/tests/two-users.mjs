import { open } from "toolpen";

const pen = await open("ops", { workspaces: "users" });
await pen.pinSkills("office", "skills", { effects: "auto" });
const [ann, bob] = [pen.run("ann"), pen.run("bob")]; // users/ann and users/bob
const tidy = { skill: "tidy-csv", script: "scripts/tidy.py", args: ["stock.csv", "--sort", "item"] };
await Promise.all([ann.call("office_run_script", tidy), bob.call("office_run_script", tidy)]);
await bob.undo();
await pen.close();
