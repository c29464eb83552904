<?php
// Each name has a page with two revisions, and a user.
require_once '/usr/share/mediawiki/maintenance/Maintenance.php';

class Seed extends Maintenance {
	public function execute() {
		$pages = MediaWiki\MediaWikiServices::getInstance()->getWikiPageFactory();
		$admin = User::newFromName( 'Admin' );
		foreach ( explode( ' ', getenv( 'NAMES' ) ) as $name ) {
			$user = User::createNew( "$name Smith" );
			$title = Title::newFromText( $name );
			$page = $pages->newFromTitle( $title );
			$text = "$name grows in gardens.\n\n== Care ==\nWater it.";
			$page->doUserEditContent( ContentHandler::makeContent( $text, $title ), $admin, 'Start' );
			$page->doUserEditContent( ContentHandler::makeContent( "$text Often.", $title ), $user, 'Expand' );
			DeferredUpdates::doUpdates();
		}
	}
}

$maintClass = Seed::class;
require_once RUN_MAINTENANCE_IF_MAIN;
