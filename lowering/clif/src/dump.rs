//! What a program looks like on its way to machine code, and what the passes made of it.

use std::fmt::{self, Write};

use cranelift_codegen::{
    Context,
    control::ControlPlane,
    entity::SecondaryMap,
    ir::{self, Function, entities::AnyEntity},
    write::{FuncWriter, PlainWriter, decorate_function},
};
use looplift_graph::{
    Graph, Node, Op,
    passes::{self, Layout},
};
use looplift_runtime::Argument;

use crate::{
    Program,
    emit::{self, Notes, Unit},
    target,
};

/// A point on the way from graph to machine code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The graph after the passes on array values.
    Graph,
    /// The graph with buffers, vectors and threads.
    Lowered,
    /// Cranelift IR.
    Clif,
    /// Cranelift IR after Cranelift's own passes.
    Opt,
    /// Assembly.
    Asm,
}

impl Program {
    /// The program at one stage, as compiled for these arguments, or else for row-major arrays of
    /// any extents. `target` names another machine, such as `aarch64`.
    pub fn dump(
        &self,
        arguments: Option<&[Argument]>,
        stage: Stage,
        target: Option<&str>,
    ) -> Result<String, String> {
        let isa = target.map_or_else(target::host, target::named)?;
        let graph = self.graph_at(arguments, stage != Stage::Graph)?;
        if matches!(stage, Stage::Graph | Stage::Lowered) {
            return Ok(passes::with_stack(|| graph.to_string()));
        }
        let (unit, mut text) = (passes::with_stack(|| emit::unit(&graph, &*isa)), String::new());
        for (function, notes) in unit.functions.iter().rev() {
            let mut context = Context::for_function(function.clone());
            context.set_disasm(stage == Stage::Asm);
            let mut assembly = None;
            if stage != Stage::Clif {
                let code = context.compile(&*isa, &mut ControlPlane::default());
                assembly = code.map_err(|error| format!("{:?}", error.inner))?.vcode.clone();
            }
            let _ = writeln!(text, "{}; {}", if text.is_empty() { "" } else { "\n" }, notes.title);
            match assembly {
                Some(assembly) => text += &assembly,
                None => {
                    let mut writer = Annotated { unit: &unit, notes };
                    decorate_function(&mut writer, &mut text, &context.func)
                        .map_err(|e| e.to_string())?;
                }
            }
        }
        Ok(text)
    }

    /// What the passes did to each line, and why they did no more.
    pub fn explain(&self, arguments: Option<&[Argument]>) -> String {
        let mut graph = match self.graph_at(arguments, true) {
            Ok(graph) => graph,
            Err(problem) => return problem,
        };
        graph.remarks.sort_by_key(|remark| remark.place);
        let (given, mut text) = (self.graph(), String::new());
        if let Some(check @ Node { op: Op::Check(failure), .. }) = given.certain_failure() {
            let details = check.inputs[1..].iter().map_while(|&detail| given.constant(detail));
            let (place, class) = (given.describe(check.place), failure.kind.name());
            let _ = writeln!(
                text,
                "{place}\n  always raises {class}: {}",
                failure.message.fill(details)
            );
        }
        for remarks in graph.remarks.chunk_by(|a, b| a.place == b.place) {
            let _ = writeln!(text, "{}", graph.describe(remarks[0].place));
            for (position, remark) in remarks.iter().enumerate() {
                // A line often holds a loop over rows and the vectorised work on each.
                let is_beside_the_point = remark.text.starts_with("not vectorised")
                    && remarks.iter().any(|other| other.text.starts_with("vectorised"));
                if !remarks[..position].contains(remark) && !is_beside_the_point {
                    let _ = writeln!(text, "  {}", remark.text);
                }
            }
        }
        if text.is_empty() { "no loops, copies or allocations remain\n".to_owned() } else { text }
    }

    fn graph_at(&self, arguments: Option<&[Argument]>, lowered: bool) -> Result<Graph, String> {
        let mut layouts = self.layouts(None, None);
        match arguments {
            Some(arguments) => {
                self.check_types(&arguments.into()).map_err(|fault| fault.message)?;
                layouts = self.layouts(Some(arguments), None);
            }
            None => {
                for (layout, parameter) in layouts.iter_mut().zip(&self.graph().parameters) {
                    let dense_axes = self.graph().ty(parameter.value).rank.into();
                    *layout = Layout { dense_axes, ..Layout::default() };
                }
            }
        }
        let settings = self.options.settings();
        passes::with_stack(|| {
            let graph = passes::optimise(self.graph(), &layouts, settings);
            Ok(if lowered { passes::lower(&graph, &layouts, settings) } else { graph })
        })
    }
}

/// Writes Cranelift IR with the source's names and lines as comments.
struct Annotated<'a> {
    unit: &'a Unit,
    notes: &'a Notes,
}

impl Annotated<'_> {
    fn names(&self, values: &[ir::Value]) -> Vec<String> {
        let named =
            |value| Some(format!("{value} = {}", self.notes.values.get(value)?.escape_debug()));
        values.iter().filter_map(named).collect()
    }
}

fn with_comment(out: &mut dyn Write, line: &str, parts: Vec<String>) -> fmt::Result {
    match parts.is_empty() {
        true => out.write_str(line),
        false => writeln!(out, "{}  ; {}", line.trim_end(), parts.join(", ")),
    }
}

impl FuncWriter for Annotated<'_> {
    fn write_block_header(
        &mut self,
        out: &mut dyn Write,
        function: &Function,
        block: ir::Block,
        indent: usize,
    ) -> fmt::Result {
        let mut line = String::new();
        PlainWriter.write_block_header(&mut line, function, block, indent)?;
        let note = self.notes.blocks.get(&block).cloned();
        with_comment(
            out,
            &line,
            note.into_iter().chain(self.names(function.dfg.block_params(block))).collect(),
        )
    }

    fn write_instruction(
        &mut self,
        out: &mut dyn Write,
        function: &Function,
        aliases: &SecondaryMap<ir::Value, Vec<ir::Value>>,
        instruction: ir::Inst,
        indent: usize,
    ) -> fmt::Result {
        let mut line = String::new();
        PlainWriter.write_instruction(&mut line, function, aliases, instruction, indent)?;
        let mut parts = self.names(function.dfg.inst_results(instruction));
        if let ir::InstructionData::Call { func_ref, .. }
        | ir::InstructionData::FuncAddr { func_ref, .. } = function.dfg.insts[instruction]
            && let ir::ExternalName::User(name) = function.dfg.ext_funcs[func_ref].name
        {
            parts.push(
                self.unit.symbols[function.params.user_named_funcs()[name].index as usize]
                    .0
                    .clone(),
            );
        }
        with_comment(out, &line, parts)
    }

    /// Calls are named where they stand, and signatures differ from one system to the next.
    fn write_entity_definition(
        &mut self,
        out: &mut dyn Write,
        function: &Function,
        entity: AnyEntity,
        value: &dyn fmt::Display,
    ) -> fmt::Result {
        match entity {
            AnyEntity::FuncRef(_) | AnyEntity::SigRef(_) => Ok(()),
            _ => self.super_entity_definition(out, function, entity, value),
        }
    }
}
