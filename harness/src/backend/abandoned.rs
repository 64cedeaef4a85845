//! Removes what killed runs left on this machine.

use std::sync::atomic::{AtomicBool, Ordering};

use super::{RunContext, kind};
use crate::{
    process::{container, workdir::Abandoned},
    util::screen,
};

/// Cleans up once per process. A failure does not affect the verdict, and the next run tries again.
pub async fn remove_once(context: &RunContext) {
    static HAS_BEGUN: AtomicBool = AtomicBool::new(false);
    if HAS_BEGUN.swap(true, Ordering::Relaxed) {
        return;
    }
    for folder in Abandoned::find(&std::env::temp_dir()) {
        let path = folder.path().display().to_string();
        if folder.path().join(container::RECORD).exists()
            && let Err(error) = container::remove_abandoned().await
        {
            screen::remark(&format!(
                "warning: a killed run's container may be left: {error}"
            ));
        }
        match kind::delete_abandoned(folder.path(), context).await {
            Ok(kind::Remains::Nothing) => {}
            Ok(kind::Remains::OnAnotherEngine) => continue,
            Err(error) => {
                screen::remark(&format!(
                    "warning: cannot delete a killed run's kind cluster, which {path} names: {error}"
                ));
                continue;
            }
        }
        screen::remark(&match folder.remove() {
            Ok(()) => format!("Removed {path}, which a killed run left"),
            Err(error) => {
                format!("warning: cannot remove {path}, which a killed run left: {error}")
            }
        });
    }
}
